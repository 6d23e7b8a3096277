-- +goose Up

-- The tenant's epoch when the event was written. Clocks cannot order a disclosure and a screen that were under
-- way together, but this can: a disclosure was subject to exactly the changes with a smaller epoch.
alter table events add column epoch bigint not null default 0;

create index events_by_time on events (tenant, at, id);
-- Changes, and new notes and turns. No retrieval writes to this index.
create index events_history on events (tenant, id) where outcome = 'changed' or starts_with(detail, '{"fixed":');

-- Each tenant's Merkle log, a run of consecutive entries to a row.
create table log_runs (
    tenant integer,
    first  bigint,            -- the position of the run's first entry
    events bigint[] not null,
    hashes bytea not null,    -- the leaf hash of each event
    peaks  bytea not null,    -- the roots of the complete subtrees after this run, largest first
    primary key (tenant, first)
);
alter table log_runs alter column hashes set storage external;

-- The event ids that are not in the log yet. The last range is open-ended; the others belong to transactions
-- that have yet to commit, or that never will.
create table log_gaps (
    first   bigint primary key,
    last    bigint not null,
    noticed timestamptz not null default now()
);
insert into log_gaps values (1, 9223372036854775807);

-- +goose StatementBegin
create function refuse_rewrite() returns trigger language plpgsql as $$
begin
    raise exception '% is append-only', tg_table_name using errcode = 'insufficient_privilege';
end $$;
-- +goose StatementEnd

create trigger append_only before update or delete or truncate on events for each statement execute function refuse_rewrite();
create trigger append_only before update or delete or truncate on log_runs for each statement execute function refuse_rewrite();
