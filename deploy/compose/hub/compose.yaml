# A hub and two branches. Each branch shares a network with the hub alone, and dials it.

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
  hub:
    <<: *site
    environment: { FERRY_QM: HUB }
    volumes: ["hub:/var/lib/ferrymq", "./hub:/etc/ferrymq/mqsc:ro"]
    ports: ["127.0.0.1:${FERRY_CONSOLE_PORT-9414}:9414"]
    networks: [east, west]

  east:
    <<: *site
    environment: { FERRY_QM: EAST }
    volumes: ["east:/var/lib/ferrymq", "./branch:/etc/ferrymq/mqsc:ro"]
    networks: [east]

  west:
    <<: *site
    environment: { FERRY_QM: WEST }
    volumes: ["west:/var/lib/ferrymq", "./branch:/etc/ferrymq/mqsc:ro"]
    networks: [west]

  # Carries each invitation to its site, as an operator would. It ends once they are paired.
  pairing:
    <<: *site
    restart: "no"
    network_mode: none
    healthcheck: { disable: true }
    depends_on:
      hub: { condition: service_healthy }
      east: { condition: service_healthy }
      west: { condition: service_healthy }
    volumes:
      - ../pair:/pair:ro
      - hub:/sites/HUB
      - east:/sites/EAST
      - west:/sites/WEST
    command: [sh, -c, "sh /pair HUB EAST && sh /pair HUB WEST"]

volumes:
  hub:
  east:
  west:

networks:
  east:
  west:
