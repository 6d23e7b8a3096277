-- +goose Up

-- When a restore last lost part of the record of what was read. Conversations and bearers that are older may have
-- been given more than the database knows.
alter table tenants add restored_at timestamptz;

-- When a restore found that the item had been replaced by a version or a claim which the backup lacks.
alter table items add outdated_at timestamptz;

-- For listing the conversations of someone who can read few of those that are shared.
create index on items (wall) where position = 0;
