-- +goose Up

-- How Ringfence itself made a turn's answer: the model, the passages cited, and whether it was cut short.
alter table contents add answering jsonb;
