-- +goose Up

-- The ledger. A grant is never changed: it is ended by a row of grant_endings.
create table grants (
    id         uuid primary key,
    tenant     integer not null,
    holder     text not null,
    issued_by  text not null,
    issued_at  timestamptz not null,
    supersedes uuid unique,
    warrant    jsonb not null
);
create index on grants (tenant, issued_at, id);
create index on grants (tenant, holder, issued_at, id);

create table grant_endings (
    grant_id uuid primary key references grants,
    ended_by text not null,
    ended_at timestamptz not null
);

-- Proposes the grants that might cover an act, so that a check does not grow with the ledger's history.
create table live_grants (
    tenant      integer,
    holder      text,
    action      text,
    pin         text, -- a field and a value that the act must have; empty for any
    valid_until timestamptz,
    grant_id    uuid,
    primary key (tenant, holder, action, pin, valid_until, grant_id)
);
create index on live_grants (grant_id);

create table acts (
    id           uuid primary key,
    tenant       integer not null,
    holder       text not null,
    at           timestamptz not null,
    compartments text[] not null, -- those of the items that it named
    confirmers   text[] not null, -- who may confirm it, if it awaits that
    record       jsonb not null
);
create index on acts (tenant, at, id);
create index on acts (tenant, holder, at, id);
create index on acts using gin (confirmers) where confirmers <> '{}';

-- What followed an act. The key is what makes each step, and so the use of a confirmation, happen once.
create table act_steps (
    act    uuid references acts,
    step   text,
    record jsonb not null,
    primary key (act, step)
);

create table policies (
    tenant  integer,
    version integer, -- version 1 is the default policy, and has no row
    set_by  text not null,
    set_at  timestamptz not null,
    policy  jsonb not null,
    primary key (tenant, version)
);

-- The exact bytes that a use receipt signs.
create table receipts (
    id     uuid primary key,
    tenant integer not null,
    body   text not null
);

create trigger append_only before update or delete or truncate on grants for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on grant_endings for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on acts for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on act_steps for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on policies for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on receipts for each statement execute function refuse_rewrite();

create table origins (
    tenant            integer references tenants,
    id                text collate "C",
    writers           text[] not null,
    authoritative_for text[] not null,
    primary key (tenant, id)
);

-- A claim is content, and erasure deletes it.
create table claims (
    item         bigint primary key,
    claim        jsonb not null,
    supersedes   bigint,
    confirmed_at timestamptz
);

alter table items
    add gated    boolean not null default false, -- it, or something behind it, has a claim or withheld modes
    add withheld smallint not null default 0,    -- the modes in which a turn's sources were not allowed when given
    add agent    text not null default '';       -- the agent that wrote it for its author
alter table contents add source_modes text[] not null default '{}';
alter table retrievals
    add modes    text[] not null default '{}', -- in which each item was given
    add withheld smallint not null default 0;

alter table people add agent boolean not null default false;
alter table conversations add agent text not null default '';

-- What has been disclosed under an agent's token, and the compartments that its requests named.
create table agent_reads (
    token       text,
    item        uuid,
    compartment text,
    primary key (token, item, compartment)
);
