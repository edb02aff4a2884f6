version: 1
name: nightly
start_within: 6h
defaults:
  flavor: small
  image: debian
  key_name: builder
  networks: [private]
  security_groups: [default, builds]
  tags: nightly
tasks:
  fetch:
    duration: 10m
    user_data: "#!/bin/sh\nmake fetch\n"
    retries: 2
    require_status: true
    config_drive: yes
    sites: [east, west]
  report:
    after: fetch
    flavor: large
    duration: 2h
    user_data_file: user-data.txt
    networks: none
    ports: [report-port]
    boot_from_volume_gb: 20
    properties: {owner: builds}
    hints: {group: builders, different_host: [one, two]}
    on_end: shelve
