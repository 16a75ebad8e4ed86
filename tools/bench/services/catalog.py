# SPDX-License-Identifier: MIT
"""The allocators, the services, and the load on each."""
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

from apps.app import application
from clients import (Connection, Failure, FastCgi, Http, MariaDb, Postgres,
                     Redis)


@dataclass(frozen=True)
class Allocator:
    name: str
    library: str  # a name for the dynamic linker, or a path from $BUILD
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def needs_module(self) -> bool:
        return self.settings.get("KSPAN_BACKEND", "embedded") != "embedded"


ALLOCATORS = [
    Allocator("libshim-module", "lib/libshim.so", {"KSPAN_BACKEND": "doorbell"}),
    Allocator("libshim-embedded", "lib/libshim.so",
              {"KSPAN_BACKEND": "embedded"}),
    Allocator("libshim-background", "lib/libshim.so",
              {"KSPAN_BACKEND": "embedded", "KSPAN_BACKGROUND": "1"}),
    Allocator("glibc", "libc.so.6"),
    Allocator("jemalloc", "libjemalloc.so.2"),
    Allocator("jemalloc-background", "libjemalloc.so.2",
              {"MALLOC_CONF": "background_thread:true"}),
    Allocator("jemalloc-eager", "libjemalloc.so.2",
              {"MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}),
]


@dataclass(frozen=True)
class Service:
    """
    Commands are for the shell, in a directory that holds apps/* and @files.
    They and @files may use $PORT, $PASSWORD, and $ROOT, which holds @paths.
    """
    name: str
    command: str
    client: type[Connection]
    request: Callable[[Any, int], None]  # is given a client and its own number
    requests: int
    concurrency: int
    connections: int = 0  # a multiple of @concurrency; 0: one for each request
    prepare: str = ""  # runs once, and each run gets a copy of its files
    files: dict[str, str] = field(default_factory=dict)
    download: str = ""  # for tools/vm/fetch: a package that would start a daemon
    paths: tuple[str, ...] = ()  # what it needs of @download


def expect(reply: bytes, right: bytes) -> None:
    if reply != right:
        raise Failure(f"wrong reply of {len(reply)} bytes: {reply[:80]!r}")


PAGES = {rows: application({"PATH_INFO": f"/{rows}"}, lambda *_: None)[0]
         for rows in (20, 15000)}


def get_page(client: Http | FastCgi, number: int) -> None:
    """The period is prime, so that every client gets large pages."""
    rows = max(PAGES) if number % 41 == 20 else min(PAGES)
    expect(client.get(rows), PAGES[rows])


TABLE_ROWS = 60000
COLUMNS = "n AS id, md5(concat(n)) AS name, repeat(md5(concat(n)), 4) AS note"
IDS_BY_NAME = sorted(range(1, TABLE_ROWS + 1),
                     key=lambda n: hashlib.md5(b"%d" % n).digest())
RANKED_SUM = b"%d" % sum(rank * n for rank, n in enumerate(IDS_BY_NAME, 1))


def sort_and_join(client: Postgres, number: int) -> None:
    expect(client.query(
        "SELECT sum(place * id) FROM items JOIN (SELECT note, row_number()"
        " OVER (ORDER BY note) AS place FROM items) ranks USING (note)"),
        RANKED_SUM)


def group_and_sort(client: MariaDb, number: int) -> None:
    expect(client.query(
        "SELECT sum(place * id) FROM (SELECT max(id) AS id, max(note),"
        " row_number() OVER (ORDER BY name) AS place FROM bench.items"
        " GROUP BY name) ranks"), RANKED_SUM)


def fill_and_thin(client: Redis, number: int) -> None:
    items = [(b"%d:%d" % (number, i), b"%8d" % i * (2 + i * 37 % 250))
             for i in range(10000)]
    doomed = [key for i, (key, _) in enumerate(items) if i % 100]
    expect(client.call(b"MSET", *(word for item in items for word in item)),
           b"OK")
    expect(client.call(b"DEL", *doomed), b"%d" % len(doomed))
    for key, value in items[::1000]:
        expect(client.call(b"GET", key), value)


POSTGRES = "usr/lib/postgresql/15"
MARIADB = ("$ROOT/usr/sbin/mariadbd --no-defaults --basedir=$ROOT/usr"
           " --datadir=$PWD/data --tmpdir=$PWD --innodb-log-file-size=16M")

SERVICES = [
    Service("gunicorn",
            "env PYTHONMALLOC=malloc gunicorn --workers 8 --preload"
            " --timeout 0 --bind 127.0.0.1:$PORT app",
            Http, get_page, requests=1000, concurrency=8),
    Service("puma",
            "puma --threads 16:16 --environment production"
            " --bind tcp://127.0.0.1:$PORT app.ru",
            Http, get_page, requests=1000, concurrency=16),
    Service("postgresql",
            f"$ROOT/{POSTGRES}/bin/postgres -D data -h 127.0.0.1 -p $PORT"
            " -k '' -c work_mem=64MB -c jit=off -c autovacuum=off"
            " -c max_parallel_workers_per_gather=0",
            Postgres, sort_and_join, requests=30, concurrency=6, connections=30,
            prepare=f"$ROOT/{POSTGRES}/bin/initdb -D data -U bench --no-sync"
            " --auth password --pwfile password &&"
            f" $ROOT/{POSTGRES}/bin/postgres --single -F -D data postgres <sql",
            files={"password": "$PASSWORD",
                   "sql": f"CREATE TABLE items AS SELECT {COLUMNS} FROM"
                   f" generate_series(1, {TABLE_ROWS}) n\nVACUUM ANALYZE items\n"},
            download="deb-postgresql-15",
            paths=(f"{POSTGRES}/bin", f"{POSTGRES}/lib/plpgsql.so",
                   f"{POSTGRES}/lib/dict_snowball.so", "usr/share/postgresql")),
    Service("mariadb",
            f"{MARIADB} --bind-address=127.0.0.1 --port=$PORT --socket=socket"
            " --skip-name-resolve --sort-buffer-size=64M"
            " --tmp-table-size=64M --max-heap-table-size=64M",
            MariaDb, group_and_sort, requests=30, concurrency=6, connections=30,
            prepare="mkdir data && cat first"
            " $ROOT/usr/share/mysql/mysql_system_tables.sql last |"
            f" {MARIADB} --bootstrap",
            files={"first": "CREATE DATABASE mysql;\nUSE mysql;\n",
                   "last": "FLUSH PRIVILEGES;\nCREATE DATABASE bench;\n"
                   "GRANT SELECT ON bench.* TO bench@'127.0.0.1'"
                   " IDENTIFIED BY '$PASSWORD';\n"
                   f"CREATE TABLE bench.items AS SELECT {COLUMNS} FROM"
                   f" (SELECT seq AS n FROM seq_1_to_{TABLE_ROWS}) numbers;\n"},
            download="deb-mariadb-server-core",
            paths=("usr/sbin", "usr/share/mysql")),
    # The server is this binary under another name.
    Service("redis", "./redis-server redis.conf",
            Redis, fill_and_thin, requests=48, concurrency=8, connections=8,
            prepare="ln -s /usr/bin/redis-check-rdb redis-server",
            files={"redis.conf": "bind 127.0.0.1\nport $PORT\nsave ''\n"
                   "requirepass $PASSWORD\n"}),
    Service("php-fpm",
            "env USE_ZEND_ALLOC=0 $ROOT/php-fpm -n --nodaemonize"
            " --prefix $PWD --fpm-config fpm.conf",
            FastCgi, get_page, requests=2000, concurrency=8,
            files={"fpm.conf": "error_log = log\n[bench]\nlisten = socket\n"
                   "pm = static\npm.max_children = 8\n"},
            download="php", paths=("php-fpm",)),
    Service("node", "node app.js $PORT",
            Http, get_page, requests=1000, concurrency=8),
]

APPS = Path(__file__).parent / "apps"
