# This runs the controller and the API, for which kolla-ansible has no role. Run it on one control node:
#   NOVA_SCHEDULER_IMAGE=REGISTRY/kolla/nova-scheduler:TAG docker compose up -d
name: nova-green

x-service: &service
  image: ${NOVA_SCHEDULER_IMAGE:?the nova-scheduler image built with template-overrides.j2}
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The controller gives itself 60 s to stop.
  stop_grace_period: 70s
  volumes:
    # The image's user, 42436, must be able to read it.
    - /etc/nova-green:/etc/nova-green:ro
    - state:/var/lib/nova-green

services:
  controller:
    <<: *service
    command: [nova-green-controller, --config-file, /etc/nova-green/nova-green.conf, --config-file, /etc/nova-green/rabbit.conf]
  api:
    <<: *service
    command: [nova-green-api, --config-file, /etc/nova-green/nova-green.conf]

volumes:
  state:
