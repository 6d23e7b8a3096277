-- +goose Up

-- While a hold stands, nothing that it covers can be erased. Its history is in the audit log.
create table holds (
    tenant       integer references tenants,
    id           text collate "C",
    items        uuid[] not null,
    compartments text[] not null,
    reason       text not null,
    decided_by   text not null,
    decided_at   timestamptz not null,
    primary key (tenant, id)
);

-- What a receipt is made from. It holds ids alone.
create table erasures (
    id          uuid primary key,
    tenant      integer not null references tenants,
    erased_at   timestamptz not null,
    erased_by   text not null,
    reason      text not null,
    compartment text not null,   -- '' where items were named
    concerns    text[] not null, -- the compartments of what was named; whoever is screened from one has no receipt
    selected    bigint[] not null,
    derived     bigint[] not null
);
create index on erasures (tenant, erased_at, id);
