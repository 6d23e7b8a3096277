-- +goose Up

-- The original of a document that came as a file, in pieces, so that neither Postgres nor a download
-- holds a large one whole. Erasure deletes an item's rows.
create table files (
    item   bigint,
    piece  integer,
    bytes  bytea not null,
    report jsonb, -- on piece 0: the name, format, size and warnings
    primary key (item, piece)
);

-- Most files are compressed already.
alter table files alter column bytes set storage external;
