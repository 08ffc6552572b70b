# A personal health monitor, after the MobiHealth example in Zeidler's thesis on Rebeca. It is no medical device.
places:
  town.flat: {}
  town.gym: {}
rules:
  health:
    interpret:
      body: { topic: waypost/reading/watch }
      air: { topic: waypost/reading/thermometer }
      whereabouts: { topic: waypost/location/watch }
    labels:
      - { label: dead, if: body.heartRate = 0 }
      - { label: critical, if: "body.heartRate > 130 and whereabouts.place != 'town.gym'" }
      - { label: critical, if: body.heartRate > 110 and air.temperature > 35 }
      - { label: critical, if: body.heartRate < 40 }
      - { label: ok, if: body.heartRate > 0 }
  monitor:
    states:
      watching:
        - {
            on: { rule: health, where: "state = 'critical'" },
            to: asking,
            publish: { topic: monitor/ask, payload: Are you all right? },
          }
        - {
            on: { rule: health, where: "state = 'dead'" },
            to: alarm,
            publish: { topic: alarm/health, payload: No pulse },
          }
      asking:
        - { on: { topic: monitor/reply }, to: watching }
        - { on: { rule: health, where: "state = 'ok'" }, to: watching }
        - { after: 30s, to: alarm, publish: { topic: alarm/health, payload: Unwell and not answering } }
      alarm:
        - { on: { topic: monitor/reset }, to: watching }
