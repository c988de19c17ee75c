alter table invoices add column status text not null default 'open';
