# What `make lab` adds to compose.yml: the nodes reach each other only through a relay, which cuts
# and delays their links. Clients use the published ports, and so pass it by.

x-node: &node
  restart: "no"
  # Docker's DNS answers for the containers. It has nobody to ask about one that is down.
  dns: 127.0.0.1

x-settings: &settings
  SHARDD_JOIN: relay.test:7501,relay.test:7502,relay.test:7503

services:
  n1:
    <<: *node
    container_name: ${LAB_PROJECT}-n1
    environment: {<<: *settings, SHARDD_ADVERTISE: "relay.test:7501"}
  n2:
    <<: *node
    container_name: ${LAB_PROJECT}-n2
    environment: {<<: *settings, SHARDD_ADVERTISE: "relay.test:7502"}
  n3:
    <<: *node
    container_name: ${LAB_PROJECT}-n3
    environment: {<<: *settings, SHARDD_ADVERTISE: "relay.test:7503"}
  relay:
    <<: *node
    image: ${SHARDD_IMAGE}
    entrypoint: [lab, relay]
    read_only: true
    cap_drop: [ALL]
    networks: {default: {aliases: [relay.test]}}
    ports: ["127.0.0.1:${RELAY_PORT}:7500"]
