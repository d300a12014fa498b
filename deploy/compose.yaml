# Both parties on one machine, for a trial. In production each party runs its own half: whoever
# controls this machine can read both sides' data. docs/deploy.md has the commands.
name: sidelight

x-confined: &confined
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    core: 0  # a dump would hold keys and rows

x-store-build: &store-build
  context: ..
  dockerfile: deploy/store-agent.Dockerfile

services:
  collator:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/collator.Dockerfile
    restart: unless-stopped
    stop_grace_period: 30s
    networks: [partners]
    volumes:
      - collator-state:/var/lib/sidelight
      - collator-cache:/var/cache/sidelight
      - invites:/invites
      - ${SIDELIGHT_LOGS:-./logs}:/logs:ro

  train:
    <<: *confined
    build: *store-build
    profiles: [nightly]
    # For a catalog, set: SIDELIGHT_TRAIN_OPTIONS=--catalog /catalog
    command: train /orders --out /var/lib/sidelight/model.npz ${SIDELIGHT_TRAIN_OPTIONS:-}
    environment:
      SIDELIGHT_CONNECT_SECONDS: "600"
    healthcheck:
      disable: true
    networks: [partners]
    volumes:
      - store-state:/var/lib/sidelight
      - store-cache:/var/cache/sidelight
      - invites:/invites:ro
      - ${SIDELIGHT_ORDERS:-./orders}:/orders:ro
      - ${SIDELIGHT_CATALOG:-./catalog}:/catalog:ro

  recommend:
    <<: *confined
    build: *store-build
    restart: unless-stopped
    stop_grace_period: 15s
    environment:
      SIDELIGHT_TOKEN: ${SIDELIGHT_TOKEN:-}
    networks: [shop]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - store-state:/var/lib/sidelight
      - store-cache:/var/cache/sidelight

networks:
  partners:
    internal: true
  shop:

volumes:
  collator-state:
  collator-cache:
  store-state:
  store-cache:
  invites:
