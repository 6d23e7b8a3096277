-- +goose Up

-- Hashes by which a turn is recognised when a front end sends it back. An answer's hash outlives erasure, so
-- that erased text is dropped and not taken for the asker's own. A question's, which could be guessed, does not.
create table echoes (
    key      bytea,
    item     bigint,
    question boolean not null,
    primary key (key, item)
);
create index on echoes (item) where question;
