# A resident goes out at night and is not back indoors within two minutes.
places:
  home.bedroom: {}
  home.hall: {}
  garden: { kind: yard, label: the garden }
rules:
  night-exit:
    sequence:
      - { topic: waypost/location/+, where: "object like 'resident-%'", area: garden, hours: 22:00-06:00 Europe/London }
      - { not: { topic: waypost/location/+, area: home } }
    within: 2min
    per: object
    consume: cumulative
    publish: { topic: alarm/exit, payload: "{object} went out to {placeLabel}" }
