devices:
  load: { topic: probe/temperature, profile: plain, carriedBy: van-1 }
rules:
  breach:
    when: { topic: waypost/reading/load, where: temperature > 8 }
    for: 1s # On site, such as 10min.
    publish: { topic: alarm/cold-chain, payload: "The load is at {temperature} °C" }
