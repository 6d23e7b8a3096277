# Ringfence, Postgres and Qdrant on one machine. See docs/deployment.md.
name: ringfence

services:
  ringfence:
    build: .
    init: true
    restart: unless-stopped
    stop_grace_period: 60s
    depends_on:
      postgres: { condition: service_healthy }
      qdrant: { condition: service_healthy }
    environment:
      RINGFENCE_DATABASE_URL: postgres://ringfence@postgres/ringfence?sslmode=disable
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a random one in .env}
      RINGFENCE_QDRANT_URL: http://qdrant:6334
      RINGFENCE_QDRANT_KEY: &key ${QDRANT_KEY:?put a random one in .env}
    env_file:
      - { path: ringfence.env, required: false }
    ports: ["127.0.0.1:8420:8420"]
    networks: [default, stores]
    volumes: ["cache:/var/cache/ringfence"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    # By default a failed statement is logged with the row that it was about.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 256mb
    environment:
      POSTGRES_USER: ringfence
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, since the server that runs while the database is first made has only a socket.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, ringfence]
      interval: 5s
      start_period: 5m
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql/data"]
    security_opt: ["no-new-privileges:true"]

  qdrant:
    image: qdrant/qdrant:v1.19.0
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: *key
      QDRANT__TELEMETRY_DISABLED: "true"
    healthcheck:
      # The image has no curl.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6334"]
      interval: 5s
      start_period: 5m
    networks: [stores]
    volumes: ["qdrant:/qdrant/storage"]
    security_opt: ["no-new-privileges:true"]

networks:
  stores:
    internal: true

volumes:
  cache:
  postgres:
  qdrant:
