# A load is breached when it has been above 8 °C for ten minutes. An open door for a minute or two is no breach.
rules:
  breach:
    when: { topic: waypost/reading/+, where: "device like 'probe-%' and temperature > 8" }
    for: 10min
    per: device
    publish:
      - { topic: "alarm/cold-chain/{device}", payload: "{device} is at {temperature} °C" }
      - { on: cleared, topic: "alarm/cold-chain/{device}", payload: "{device} is back at {temperature} °C" }
