const { scryptSync } = require("node:crypto");
const db = require("./db");

db.exec(`
  create table users (name text primary key, hash text not null);
  create table sessions (token text primary key, name text not null);
  create table notes (id integer primary key, owner text not null, text text not null);
`);
for (const name of ["ann", "bob"]) {
  db.run("insert into users values (?, ?)", [name, scryptSync(`${name}-demo-login`, name, 32).toString("hex")]);
}
db.close();
