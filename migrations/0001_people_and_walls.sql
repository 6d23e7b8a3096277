-- +goose Up

-- Keys that the deployment makes for itself on first run.
create table secrets (
    name  text primary key,
    value bytea not null
);

create table tenants (
    id         integer generated always as identity primary key,
    name       text not null unique,
    created_at timestamptz not null default now()
);

-- Every write but a retrieval or an audit event locks its tenant's head, so rev is commit order.
create table heads (
    tenant       integer primary key references tenants,
    rev          bigint not null default 0,
    document_rev bigint not null default 0, -- the last rev that a search of documents and notes depends on
    epoch        bigint not null default 0, -- moves whenever anyone's access to anything may have changed
    roster       bigint not null default 0, -- moves with epoch when people, keys, compartments or their ties changed
    chart        bigint not null default 0  -- moves with roster when a compartment itself changed
) with (fillfactor = 10);

-- Locks the head and moves rev, or fails if access has changed since the writer was authorised.
-- +goose StatementBegin
create function begin_write(of_tenant integer, seen_epoch bigint) returns void language plpgsql as $$
begin
    update heads set rev = rev + 1 where tenant = of_tenant and epoch = seen_epoch;
    if not found then
        raise exception 'access has changed' using errcode = 'RF001';
    end if;
end $$;
-- +goose StatementEnd

create table people (
    tenant         integer references tenants,
    id             text collate "C",
    name           text not null,
    classification smallint not null check (classification between 1 and 4),
    roles          text[] not null,
    active         boolean not null,
    primary key (tenant, id)
);

create table keys (
    tenant integer references tenants,
    id     text collate "C",
    name   text not null,
    primary key (tenant, id)
);

create table compartments (
    tenant      integer references tenants,
    id          text collate "C",
    name        text not null,
    sensitivity integer not null,
    open        boolean not null,
    managers    text[] not null,
    client      text collate "C" not null, -- '' unless this is a matter under a client
    dispute     text not null,
    side        text not null,
    primary key (tenant, id)
);
create index on compartments (tenant, client) where client <> '';

-- What ties a person to a key (holder) or to a compartment (clearance, screen, waiver) today.
-- The history of each tie is in the audit log.
create table ties (
    tenant      integer,
    kind        text check (kind in ('holder', 'clearance', 'screen', 'waiver')),
    target      text collate "C",
    person      text collate "C",
    valid_from  timestamptz,
    valid_until timestamptz,
    reason      text not null,
    decided_by  text not null,
    decided_at  timestamptz not null,
    primary key (tenant, kind, target, person),
    foreign key (tenant, person) references people
);
create index on ties (tenant, person);

-- Who has ever been cleared for what, and from when. It outlives the clearance, for opposing sides.
create table involvements (
    tenant      integer,
    person      text collate "C",
    compartment text collate "C",
    since       timestamptz not null,
    primary key (tenant, person, compartment)
);

-- The key and the request are held only as hashes; made lists the ids that the write created.
create table idempotency (
    tenant  integer,
    person  text,
    key     bytea,
    request bytea not null,
    made    uuid[] not null,
    primary key (tenant, person, key)
);

-- One row a disclosure, refusal or change. It never holds a text, title or query.
create table events (
    id          bigint generated always as identity primary key,
    tenant      integer not null,
    at          timestamptz not null,
    person      text not null,
    action      text not null,
    outcome     text not null,
    compartment text not null,
    items       uuid[] not null,
    walls       uuid[] not null, -- each item's wall at the time, where known
    detail      text not null    -- JSON, kept as written
);
