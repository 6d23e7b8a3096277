-- +goose Up

-- A whole read condition. The id is a hash of the tenant and the definition, so a row never changes.
create table walls (
    id         uuid primary key,
    tenant     integer not null,
    definition text not null
);
create index on walls (tenant);

create table conversations (
    id         uuid primary key,
    tenant     integer not null,
    asker      text not null,
    created_at timestamptz not null,
    shared     boolean not null default false,
    label      jsonb,
    audience   text not null default '',
    fork_from  bigint
);
create index on conversations (tenant, asker, created_at, id);
create index on conversations (tenant, created_at, id) where shared;

-- What a conversation has been given since its last turn. The next turn takes these rows as its sources.
create table retrievals (
    conversation uuid,
    id           bigint generated always as identity,
    compartment  text not null,
    items        bigint[] not null,
    primary key (conversation, id)
);

-- Documents, notes and turns, without their content. A source always has a smaller seq than what derives from it.
create sequence item_seq;
create table items (
    seq          bigint primary key,
    id           uuid not null unique,
    tenant       integer not null,
    kind         text not null check (kind in ('document', 'note', 'turn')),
    author       text not null,
    created_at   timestamptz not null,
    fixed        uuid not null, -- a document's own label, or the label that a note or turn was stored with
    wall         uuid not null, -- the condition in force
    rev          bigint not null,
    content_rev  bigint not null, -- the last rev after which an index must read the passages again
    withdrawn    boolean not null default false,
    unlisted     boolean not null default false,
    superseded   boolean not null default false,
    erased       boolean not null default false,

    -- Notes and turns. A turn's sources are those that it added; the rest come through previous.
    sources      bigint[] not null default '{}',
    previous     bigint, -- the turn before, or the turn that the conversation was forked from
    conversation uuid,
    position     integer,

    -- Documents. The versions of one document, with their attachments, are a family and share one label.
    family       bigint,
    parent       bigint,
    external_key bytea, -- hash of tenant, author and external id; it outlives erasure
    asked        uuid,  -- the label that the author last sent
    admin_label  boolean not null default false
);
create index on items (tenant, rev);
create unique index items_turn on items (conversation, position) where conversation is not null;
create index on items (tenant, created_at, id) where kind <> 'turn';
create index on items (family) where family is not null;
create index on items (external_key) where external_key is not null;

-- sources and previous, reversed, for finding descendants.
create table derivations (
    source bigint,
    item   bigint,
    primary key (source, item)
);

-- Erasure deletes an item's rows from the tables below. A turn's title is its question, and its text its answer.
create table contents (
    item        bigint primary key,
    title       text not null,
    url         text not null,
    external_id text not null,
    digest      bytea,
    text        text not null,
    -- A copy of what a reload shows of the sources. Titles never change, and erasing a source deletes this row.
    source_ids    uuid[] not null default '{}',
    source_titles text[] not null default '{}',
    cited         boolean[] not null default '{}'
) with (toast_tuple_target = 8160);

create table passages (
    item      bigint,
    ordinal   integer,
    page      integer not null, -- 0 where the source has no pages
    paragraph text not null,
    model     text, -- the vector's model
    text      text not null,
    terms     bytea not null,
    vector    bytea,
    primary key (item, ordinal)
) with (toast_tuple_target = 8160);
