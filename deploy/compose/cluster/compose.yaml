# The cluster SHOP. ONE and TWO are its full repositories, and each has an instance of WORK. TILL puts to it.

x-site: &site
  image: ${FERRY_IMAGE:-ferrymq}
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

services:
  till:
    <<: *site
    environment: { FERRY_QM: TILL }
    volumes: ["till:/var/lib/ferrymq", "./till:/etc/ferrymq/mqsc:ro"]
    ports: ["127.0.0.1:${FERRY_CONSOLE_PORT-9414}:9414"]

  one:
    <<: *site
    environment: { FERRY_QM: ONE }
    volumes: ["one:/var/lib/ferrymq", "./one:/etc/ferrymq/mqsc:ro"]

  two:
    <<: *site
    environment: { FERRY_QM: TWO }
    volumes: ["two:/var/lib/ferrymq", "./two:/etc/ferrymq/mqsc:ro"]

  # Carries each invitation to its site, as an operator would. It ends once they are paired.
  pairing:
    <<: *site
    restart: "no"
    network_mode: none
    healthcheck: { disable: true }
    depends_on:
      till: { condition: service_healthy }
      one: { condition: service_healthy }
      two: { condition: service_healthy }
    volumes:
      - ../pair:/pair:ro
      - till:/sites/TILL
      - one:/sites/ONE
      - two:/sites/TWO
    command: [sh, -c, "sh /pair ONE TWO --cluster SHOP && sh /pair ONE TILL --cluster SHOP"]

volumes:
  till:
  one:
  two:
