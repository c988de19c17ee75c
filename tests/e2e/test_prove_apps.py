"""`prove` on real Express and Flask apps, whose recipes it derives."""

import json
import shutil
import subprocess

import pytest
from harness import REPOSITORY
from proofs import OK, assert_replays, attack, check, outcomes_of, prove, result_of, spec_of, stored, write_app
from test_cleanup import survivors  # noqa: F401

EXAMPLES = REPOSITORY / "examples/prove"


@pytest.mark.clients
@pytest.mark.parametrize(
    ("name", "installed", "place"), [("notes", "express/node_modules", "node_modules"), ("invoices", "flask", ".venv")]
)
def test_an_ownership_flaw_is_proven_and_its_fix_verified(rootless_lab, client, survivors, name, installed, place):  # noqa: F811
    lab = rootless_lab
    app = shutil.copytree(EXAMPLES / name, lab.project / "app")
    shutil.copytree(client(installed), app / place, symlinks=True)
    flawed = lab.trial("prove", "app", "app/specs")
    assert result_of(flawed)["outcome"] == "proven", flawed.stdout
    assert not any("demo-" in path.read_text() for path in flawed.output.rglob("*.json"))

    subprocess.run(["git", "apply", "fix.patch"], cwd=app, check=True)
    files = set(app.rglob("*"))
    fixed = lab.trial("prove", "app", "app/specs", "--before", flawed.output)
    assert (result_of(fixed)["outcome"], result_of(fixed)["fix"]) == ("not_proven", "verified")
    assert_replays(lab, fixed)
    assert set(app.rglob("*")) == files
    assert survivors() == 0


def manifest(*packages, **rest):
    return json.dumps({"dependencies": dict.fromkeys(["express", *packages], "*"), **rest})


ROUTES = 'app.get("/ok", (q, r) => r.json({})); app.get("/it", (q, r) => r.json({it: it()}));\n'
EXPRESS = 'const app = require("express")();\n' + ROUTES
SQLITE = 'const {Database} = require("node-sqlite3-wasm");\n'
FROM_TABLE = 'const it = () => db.get("select it from things").it;\n'
TABLE = "create table things (it text);"
ROW = "insert into things values ('found');"
FLASK = "import os\nfrom flask import Flask\n"
VIEWS = 'app.add_url_rule("/ok", "ok", lambda: {}); app.add_url_rule("/it", "it", lambda: {"it": it()})\n'
FROM_CONNECTION = 'def it():\n    return connect().execute("select it from things").fetchone()[0]\n'
ALEMBIC = """import sqlalchemy
from alembic import context
with sqlalchemy.create_engine(context.config.get_main_option("sqlalchemy.url")).begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
"""
REVISION = f'from alembic import op\nrevision, down_revision = "a", None\ndef upgrade():\n    op.execute("{TABLE}")\n'
REVISION += f'    op.execute("{ROW}")\n'
LAYOUTS = {
    "Knex on PostgreSQL, and a stale build": {
        "package.json": manifest("knex", "pg", scripts={"build": "cp src/api.js dist/", "start": "node dist/api.js"}),
        "knexfile.js": 'module.exports = {client: "pg", connection: process.env.PG_CONNECTION_STRING};',
        "migrations/1_things.js": f"exports.up = (db) => db.raw(`{TABLE}`); exports.down = () => {{}};",
        "seeds/seed.js": f"exports.seed = (db) => db.raw(`{ROW}`);",
        "dist/api.js": "throw 'stale';",
        "src/api.js": EXPRESS + 'let row; const it = () => row.it; const db = require("knex")(require("../knexfile"));'
        'db("things").first().then((first) => { row = first; app.listen(4300); });',
    },
    "Alembic with an address of its own": {
        "venv/": None,
        "alembic.ini": "[alembic]\nscript_location = alembic\nsqlalchemy.url = sqlite:///dev.db\n",
        "alembic/env.py": ALEMBIC,
        "alembic/versions/a.py": REVISION,
        "web.py": f"{FLASK}import sqlalchemy\napp = Flask(__name__)\n{VIEWS}"
        'connect = sqlalchemy.create_engine(os.getenv("STORE_URL", "sqlite:///dev.db")).raw_connection\n'
        + FROM_CONNECTION,
    },
    "Flask-Migrate": {
        "venv/": None,
        "migrations/alembic.ini": "[alembic]\n",
        "migrations/env.py": "import flask\n"
        + ALEMBIC.replace(
            'context.config.get_main_option("sqlalchemy.url")', 'flask.current_app.config["SQLALCHEMY_DATABASE_URI"]'
        ),
        "migrations/versions/a.py": REVISION,
        "web.py": f"{FLASK}import flask_migrate, flask_sqlalchemy\napp = Flask(__name__)\n{VIEWS}"
        'app.config["SQLALCHEMY_DATABASE_URI"] = os.getenv("DATABASE_URL", "sqlite:///dev.db")\n'
        "db = flask_sqlalchemy.SQLAlchemy(app)\nflask_migrate.Migrate(app, db)\n"
        f"connect = lambda: db.engine.raw_connection()\n{FROM_CONNECTION}",
    },
    "a module with a fixed port and no script": {
        "package.json": manifest(type="module"),
        "src/config.js": "export const config = { dbPort: 5432, httpPort: 4100 };",
        "src/main.js": 'import express from "express";\nimport {config} from "./config.js";\n'
        f"const app = express();\n{ROUTES}"
        'const it = () => process.env.JWT_SECRET && !process.env.BYPASS_AUTH && "found";\n'
        "// app.listen(9999)\napp.listen(config.httpPort);",
    },
    "scripts that call scripts": {
        "package.json": manifest(
            "node-sqlite3-wasm",
            scripts={
                "start": "npm run serve",
                "serve": "nodemon bin/www",
                "db:migrate": "node --env-file=.env tools/tables.js",
            },
        ),
        "db.js": SQLITE + 'const {STORE = "data/dev.sqlite"} = process.env; module.exports = new Database(STORE);',
        "tools/tables.js": f'require("../db").exec(`{TABLE}`);',
        "scripts/seed.js": f'require("../db").exec(`{ROW}`);',
        "bin/www": EXPRESS + 'const db = require("../db");' + FROM_TABLE + "app.listen(Number(process.env.APP_PORT));",
    },
    "SQL files and a fixed path": {
        "package.json": manifest("node-sqlite3-wasm", main="index.js"),
        "index.js": f'{EXPRESS}{SQLITE}const db = new Database("./app.db");{FROM_TABLE}app.listen(8080, () => {{}});',
        "app.db": "left from development",
        "db/schema.sql": TABLE,
        "db/seed.sql": ROW,
    },
    "a program that makes its own tables": {
        "env/": None,
        "server.py": f"{FLASK}import sqlite3\napp = Flask(__name__)\n"
        'connect = lambda: sqlite3.connect(os.getenv("NOTES_DB", "n.db"))\n'
        f'{FROM_CONNECTION}{VIEWS}if __name__ == "__main__":\n    connect().executescript(open("schema.sql").read())\n'
        '    app.run(host="0.0.0.0", port=5050)\n',
        "schema.sql": TABLE + ROW,
    },
    "a factory in a package with a command": {
        "my-env/": None,
        "src/shop/__init__.py": f"{FLASK}from .db import connect, it\n\n"
        "def create_app(config=None):\n\n    app = Flask(__name__)\n"
        f'    app.secret_key = os.environ["SECRET_KEY"]\n    {VIEWS}\n'
        '    @app.cli.command("init-db")\n    def init():\n'
        f'        connect().executescript("{TABLE}{ROW}")\n    return app\n',
        "src/shop/db.py": "import os, sqlite3\n"
        f'connect = lambda: sqlite3.connect(os.environ["DATABASE"])\n{FROM_CONNECTION}',
    },
    "a fixed address of PostgreSQL, numbered migrations and a seed program": {
        "venv/": None,
        "store.py": 'import psycopg\nURL = "postgresql://shop:pw@localhost/shop_dev"\n'
        f"connect = lambda: psycopg.connect(URL, autocommit=True)\n{FROM_CONNECTION}",
        "main.py": f"{FLASK}from store import it\napp = Flask(__name__)\n{VIEWS}",
        "scripts/seed.py": f'from store import connect\nconnect().execute("{ROW}")\n',
        "db/migrations/2_make.sql": "create table things (that text);\n-- migrate:down\ndrop table things;",
        "db/migrations/10_rename.sql": "alter table things rename that to it;",
    },
}


def lay_out(lab, client, files):
    for path, content in files.items():
        if content is not None:
            lab.write("app/" + path, content)
    for path in files:
        if path.endswith("/"):
            (lab.project / "app" / path).symlink_to(client("flask"))
        elif path == "package.json":
            (lab.project / "app/node_modules").symlink_to(client("express/node_modules"))


FINDS_IT = spec_of(attack("/it", check("json", "eq", "found", path="it")))


@pytest.mark.clients
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_recipe_is_derived(lab, client, layout):
    lay_out(lab, client, LAYOUTS[layout])
    run = prove(lab, FINDS_IT)
    assert result_of(run)["outcome"] == "proven", run.stdout


POLICY = "alter table things enable row level security; create policy own on things using (it = 'mine');"
FORCED = POLICY + "alter table things force row level security;"
READER = "create role reader; grant select on things to reader;"
STAFF = "create role staff; create policy every on things to staff using (true);"


@pytest.mark.clients
@pytest.mark.parametrize(
    ("sql", "first", "store", "outcome"),
    [
        (FORCED + STAFF + "create extension dblink;", "create table later ()", {}, "not_proven"),
        (POLICY, "create extension pgcrypto", {}, "proven"),
        (POLICY + READER, "set role reader", {}, "not_proven"),
        (POLICY + READER, "select", {"role": "reader", "user": "shop", "database": "shop"}, "not_proven"),
        (FORCED, "create extension dblink", {"superuser": True}, "proven"),
    ],
    ids=["forced", "not forced", "a role that the app takes", "a role that it is given", "superuser"],
)
def test_row_level_security_binds_the_app_as_its_role_says(lab, client, sql, first, store, outcome):
    store = {"kind": "postgres", "migrations": ["1.sql", "2.sql"], **store}
    files = {
        "package.json": manifest("pg"),
        "crashlab-recipe.json": json.dumps(
            {"stack": "node-express", "start": "node a", "port": 80, "data_store": store}
        ),
        "1.sql": TABLE + ROW,
        "2.sql": sql,
        "a.js": EXPRESS + 'let rows; const it = () => rows[0]?.it; new (require("pg").Pool)()'
        f'.query("{first}; select it from things").then((all) => {{ rows = all[1].rows; app.listen(80); }});',
    }
    lay_out(lab, client, files)
    run = prove(lab, FINDS_IT)
    assert result_of(run)["outcome"] == outcome, run.stdout


def test_an_older_version_borrows_a_recipe_less_the_migration_that_fixed_it(lab):
    write_app(lab, {"/it": {}}, "old")
    (lab.project / "old/crashlab-recipe.json").unlink()
    write_app(lab, {"/it": {"status": 403}}, data_store={"kind": "sqlite", "migrations": ["fix.sql"]})
    lab.write("app/fix.sql", TABLE)
    assert result_of(prove(lab, spec_of(attack("/it", OK)), flags=["--before", "old"]))["fix"] == "verified"


def test_a_version_managers_node_is_the_one_that_runs(lab):
    prefix = lab.home / ".nvm/versions/node/v20"
    (prefix / "include/node").mkdir(parents=True)
    (prefix / "include/node/node.h").touch()
    (prefix / "bin").mkdir()
    node = shutil.copy(shutil.which("node"), prefix / "bin")
    lab.write("app/package.json", manifest())
    lab.write("app/a.js", 'require("http").createServer((q, r) => r.end(process.execPath)).listen(4000)')
    lab.write("claim.json", json.dumps(spec_of(attack("/", check("text", "contains", node)))))
    run = lab.trial("prove", "app", "claim.json", env={"PATH": f"{prefix}/bin:/usr/bin:/bin"})
    assert result_of(run)["outcome"] == "proven", run.stdout


APP = FLASK + "app = Flask(__name__)\n"
ON_POSTGRES = APP + "import psycopg2\nURL = os.getenv('DATABASE_URL')\n"
MAKER = f'import sqlite3\ndef make():\n    run("{TABLE}")\nif __name__ == "__main__":\n    make()\n'
NODE = {"package.json": manifest(main="a.js")}
MIGRATES_AT_START = {"prestart": "npm run migrate", "start": "node a", "migrate": "node m", "seed": "node s"}
FIELDS = [
    (NODE | {"a.js": "const P = 4001;\napp.listen(P, () => {});"}, "port", 4001),
    (NODE | {"a.js": "app.listen(parseInt(process.env.HTTP, 10) || 4002);"}, "port", 4002),
    (NODE | {"a.js": "app.listen(config.port);", "config.json": '{"port": 4003}'}, "port", 4003),
    ({"package.json": manifest(scripts={"start": "PORT=4004 node a"}), "a.js": "port = 3000"}, "port", 4004),
    ({"a.py": APP + 'parser.add_argument("--port", default=4005)\napp.run(port=args.port)'}, "port", 4005),
    ({"a.py": APP + "subprocess.run(['x', '4000'])\napp.run(debug=True)"}, "port", 5000),
    ({"a.py": APP + "import db", "db.py": MAKER}, "seed", "python3 db.py"),
    ({"a.py": APP + "from init_db import make\nmake()", "init_db.py": MAKER}, "seed", None),
    ({"package.json": manifest(scripts=MIGRATES_AT_START), "a.js": "app.listen(4000)"}, "seed", "node m && node s"),
    ({"package.json": manifest(scripts=MIGRATES_AT_START), "a.js": "app.listen(4000)"}, "start", "node m && node a"),
    (
        {"a.py": ON_POSTGRES + "os.getenv('DB_CONNECT_TIMEOUT', 5)", "schema.sql": ""},
        "env",
        {"DATABASE_URL": "{PGURL}", "FLASK_APP": "a.py:app", "PYTHONPATH": "{APP}"},
    ),
    (
        {"a.py": APP + "import psycopg\nos.getenv('DB_URL', 'postgres://postgres:pw@db/shop')", "1_a.sql": POLICY},
        "data_store",
        {"kind": "postgres", "migrations": ["1_a.sql"], "seed_sql": None, "superuser": True},
    ),
    ({"p/__init__.py": APP, "p/seed.py": ""}, "seed", "python3 -m p.seed"),
    (
        {"a.py": ON_POSTGRES + "PREFIX = '/db'", "db/schema.sql": "", "db/seeds/1_a.sql": "", "db/seeds/2_b.sql": ""},
        "data_store",
        {"kind": "postgres", "migrations": ["db/schema.sql", "db/seeds/1_a.sql"], "seed_sql": "db/seeds/2_b.sql"},
    ),
    (
        {"a.py": ON_POSTGRES + "os.listdir('migrations')", "migrations/1_a.sql": ""},
        "data_store",
        {"kind": "postgres", "migrations": [], "seed_sql": None},
    ),
    (
        {"a.py": APP + "import sqlite3", "a.db": ""},
        "data_store",
        {"kind": "sqlite", "keep_files": True, "migrations": [], "seed_sql": None},
    ),
]


@pytest.mark.parametrize(("files", "field", "value"), FIELDS)
def test_a_field_is_derived(lab, files, field, value):
    # These cannot start, but the recipe is stored all the same.
    for path, content in files.items():
        lab.write("app/" + path, content)
    run = prove(lab, spec_of(attack("/ok", OK)), flags=["--jobs", "1", "--start-timeout", "1"])
    assert stored(run, "recipe.json")[field] == value


LISTEN = "app.listen(3000);"
OBSTACLES = [
    ("no_package_json", {"main.go": ""}),
    ("no_package_json", {"package.json": '{"express": '}),
    ("unsupported_stack", {"package.json": '{"dependencies": {"koa": "*"}}'}),
    ("unsupported_stack", {"app.py": "import django"}),
    ("hosted_service", {"package.json": manifest(), "a.js": 'require("@supabase/supabase-js");' + LISTEN}),
    ("unsupported_datastore", {"app.py": FLASK + "import pymongo\napp = Flask(__name__)"}),
    ("no_start_command", {"package.json": manifest(), "a.js": EXPRESS}),
    ("no_start_command", {"views.py": "from flask import Blueprint"}),
    ("port_unknown", {"package.json": manifest(), "a.js": "app.listen(choose());"}),
    ("db_path_hardcoded", {"package.json": manifest(), "a.js": f'{SQLITE}open("/srv/a.db", "{TABLE}");{LISTEN}'}),
    ("no_seed", {"package.json": manifest("pg"), "a.js": LISTEN}),
]


@pytest.mark.parametrize(("reason", "files"), OBSTACLES)
def test_an_app_that_cannot_be_run_says_why(lab, reason, files):
    for path, content in files.items():
        lab.write("app/" + path, content)
    run = prove(lab, spec_of(attack("/ok", OK)))
    assert result_of(run)["reason"] == reason
    assert_replays(lab, run)


def test_an_app_may_be_too_large(lab):
    for index in range(21):
        with lab.write(f"app/{index}.bin", "").open("w") as file:
            file.truncate(10 << 20)
    assert result_of(prove(lab, spec_of(attack("/ok", OK))))["reason"] == "too_large"


def test_a_derived_recipe_can_be_given_back(lab):
    lab.write("app/package.json", manifest())
    server = 'require("http").createServer((q, r) => r.end(process.env.API_KEY.length + " letters"))'
    lab.write("app/index.js", server + ".listen(process.env.PORT)")
    spec = spec_of(attack("/", check("text", "contains", "32 letters")))
    derived = prove(lab, spec)
    given = prove(lab, spec, flags=["--recipe", derived.output / "recipe.json"])
    assert outcomes_of(derived) == outcomes_of(given) == {"claim": "proven"}
    assert stored(given, "recipe.json") == stored(derived, "recipe.json")
