create table customers (id serial primary key, name text not null, api_key text not null unique);
create table invoices (id serial primary key, customer_id integer not null references customers, total integer not null);
