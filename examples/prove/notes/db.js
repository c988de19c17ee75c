const { Database } = require("node-sqlite3-wasm");

module.exports = new Database(process.env.DB_PATH || "notes.db");
