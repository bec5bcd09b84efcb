# Three nodes on one host, with no TLS, so their ports are published on loopback only.
# docs/runbook.md says how to use it. The names under .test can never be a real host's.

x-node: &node
  image: ${SHARDD_IMAGE:-shardd}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-settings: &settings
  SHARDD_LISTEN: 0.0.0.0:7401
  SHARDD_HTTP: 0.0.0.0:7400
  SHARDD_JOIN: n1.test:7401,n2.test:7401,n3.test:7401
  SHARDD_INSECURE: "true"
  SHARDD_ELECTION_TIMEOUT: ${SHARDD_ELECTION_TIMEOUT:-1s}

services:
  n1:
    <<: *node
    environment: {<<: *settings, SHARDD_NAME: n1, SHARDD_ADVERTISE: "n1.test:7401"}
    networks: {default: {aliases: [n1.test]}}
    ports: ["127.0.0.1:${N1_PORT:-7401}:7401", "127.0.0.1:${N1_HTTP_PORT:-7411}:7400"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    environment: {<<: *settings, SHARDD_NAME: n2, SHARDD_ADVERTISE: "n2.test:7401"}
    networks: {default: {aliases: [n2.test]}}
    ports: ["127.0.0.1:${N2_PORT:-7402}:7401", "127.0.0.1:${N2_HTTP_PORT:-7412}:7400"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    environment: {<<: *settings, SHARDD_NAME: n3, SHARDD_ADVERTISE: "n3.test:7401"}
    networks: {default: {aliases: [n3.test]}}
    ports: ["127.0.0.1:${N3_PORT:-7403}:7401", "127.0.0.1:${N3_HTTP_PORT:-7413}:7400"]
    volumes: ["n3:/data"]

volumes:
  n1:
  n2:
  n3:
