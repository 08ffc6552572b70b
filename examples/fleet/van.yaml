name: van-1
data: van-data
site: van-site.yaml
console: false
mqtt: { listen: [mqtt://127.0.0.1:1884] }
overlay:
  uplink: { to: 127.0.0.1:7883, key: PASTE-THE-KEY }
adapters:
  ble: false # The guide plays the probe. On site, { driver: auto }.
  gps: { port: ./gps, baud: 9600, track: 1s } # The guide drives fast. On site, such as { port: /dev/ttyUSB0 }.
