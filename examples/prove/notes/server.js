// A notes API with an ownership flaw: whoever is logged in can read any note.
const { randomBytes, scryptSync } = require("node:crypto");
const express = require("express");
const db = require("./db");

const app = express();
app.use(express.json());

app.get("/health", (req, res) => res.json({ ok: true }));

app.post("/login", (req, res) => {
  const name = String(req.body.name);
  const hash = scryptSync(String(req.body.password), name, 32).toString("hex");
  if (!db.get("select 1 from users where name = ? and hash = ?", [name, hash])) {
    return res.status(401).json({ error: "wrong name or password" });
  }
  const token = randomBytes(12).toString("base64url");
  db.run("insert into sessions values (?, ?)", [token, name]);
  res.json({ token });
});

app.use((req, res, next) => {
  const token = (req.get("authorization") || "").replace("Bearer ", "");
  req.user = db.get("select name from sessions where token = ?", [token])?.name;
  return req.user ? next() : res.status(401).json({ error: "log in first" });
});

app.post("/notes", (req, res) => {
  const made = db.run("insert into notes (owner, text) values (?, ?)", [req.user, String(req.body.text)]);
  res.status(201).json({ id: made.lastInsertRowid });
});

app.get("/notes/:id", (req, res) => {
  const note = db.get("select * from notes where id = ?", [req.params.id]);
  return note ? res.json(note) : res.status(404).json({ error: "no such note" });
});

app.listen(process.env.PORT || 3000);
