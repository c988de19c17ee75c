insert into customers (name, api_key) values ('ann', 'demo-key-ann'), ('bob', 'demo-key-bob');
insert into invoices (customer_id, total) values (1, 120), (2, 45);
