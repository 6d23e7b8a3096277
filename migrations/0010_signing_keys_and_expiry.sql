-- +goose Up

-- Of each purpose's keys, the last signs, and all that are not retired verify. No row is ever deleted.
create table signing_keys (
    purpose    text check (purpose in ('token', 'receipt', 'checkpoint')),
    serial     integer,
    secret     bytea not null,
    created_at timestamptz not null,
    retired_at timestamptz,
    primary key (purpose, serial)
);

with moved as (delete from secrets where name in ('token', 'receipt', 'audit-signing') returning name, value)
insert into signing_keys
select replace(name, 'audit-signing', 'checkpoint'), 1, value, (select min(tstamp) from schema_versions), null from moved;

-- When the token ends. It is null for a stored credential, and where the end is not known.
alter table agent_reads add expires_at timestamptz;
