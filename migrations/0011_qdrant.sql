-- +goose Up

-- The model of the instance that started last. Only its vectors are filled in, so that two models cannot undo each other.
create table embedding_model (
    single     boolean primary key default true check (single),
    model      text not null,
    dimensions integer not null
);
insert into embedding_model (model, dimensions)
select model, get_byte(vector, 0) + 256 * get_byte(vector, 1) from passages where vector is not null order by item desc limit 1;

-- A feed keeps one collection in Qdrant in step with one tenant. The row stays for as long as the collection may exist.
create table qdrant_feeds (
    id         integer generated always as identity primary key,
    tenant     integer not null references tenants,
    collection text not null unique,
    owner      text not null,  -- the database that made it; a copy of that database must leave the collection alone
    secret     bytea not null, -- disguises terms
    model      text not null,
    dimensions integer not null,
    shards     integer not null, -- 0 for one on each node
    replicas   integer not null,
    state      text not null default 'building' check (state in ('building', 'serving', 'retired')),
    since      bigint not null,            -- the head's rev when the feed began
    applied    bigint not null default -1, -- every write up to this rev is in the collection
    last_rev   bigint not null default 0,  -- with last_seq, the last item that was sent
    last_seq   bigint not null default 0,
    -- The collection holds one of these two, or else it is not the one that was fed. Empty until it is made.
    mark       text not null default '',
    next_mark  text not null default ''
);
create unique index on qdrant_feeds (tenant, owner) where state = 'building';

-- The three tables below can be rebuilt. This one numbers walls, from 0, so that Qdrant needs no names.
create table qdrant_walls (
    feed   integer,
    number integer,
    wall   uuid not null,
    primary key (feed, number)
);

-- What was counted for each item, so that it can be taken away again when the item has been erased.
create table qdrant_items (
    feed       integer,
    item       bigint,
    wall       integer not null,
    rev        bigint not null, -- the item's content_rev
    unembedded boolean not null,
    terms      bytea not null,
    primary key (feed, item)
);
create index on qdrant_items (feed) where unembedded;

-- How many passages behind each wall have a term. A row holds a block of 256 walls.
create table qdrant_terms (
    feed   integer,
    block  integer,
    term   bigint,
    counts bytea not null,
    primary key (feed, term, block)
) with (fillfactor = 70);

-- An erasure is complete once every feed that began before its rev has passed it.
alter table erasures add rev bigint not null default 0;
