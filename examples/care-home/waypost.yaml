name: hall
data: data
site: site.yaml
adapters: { ble: false } # The guide plays the radios. On site, { ble: { driver: auto } }.
