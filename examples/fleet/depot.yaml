name: depot
data: depot-data
site: site.yaml
overlay: { listen: 127.0.0.1:7883 } # On site, an address that the vans can reach.
adapters: { ble: false }
