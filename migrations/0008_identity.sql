-- +goose Up

-- Secrets that can be revoked: service credentials, sessions, and the one-time links that start a session.
-- A secret is 256 random bits, so its SHA-256 is all that needs keeping.
create table credentials (
    tenant     integer not null,
    id         uuid primary key,
    hash       bytea not null unique,
    kind       text not null check (kind in ('service', 'session', 'link')),
    person     text collate "C" not null,
    agent      text not null,
    name       text not null,
    created_at timestamptz not null,
    expires_at timestamptz,
    revoked_at timestamptz,
    foreign key (tenant, person) references people
);
create index on credentials (tenant, person);
create index on credentials (expires_at) where kind <> 'service';
