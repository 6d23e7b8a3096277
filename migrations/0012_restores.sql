-- +goose Up

-- When a restore last lost part of the record of what was read. Conversations and bearers that are older may have
-- been given more than the database knows.
alter table tenants add restored_at timestamptz;

-- When a restore found that the item had been replaced by a version or a claim which the backup lacks.
alter table items add outdated_at timestamptz;
