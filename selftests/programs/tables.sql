-- SPDX-License-Identifier: GPL-2.0-only
-- Rows of many sizes, indexed, joined, thinned out and rewritten.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, body TEXT);
INSERT INTO item
	SELECT value, value * 7919 % 101, printf('%.*c%d', value % 700, 'x', value)
	FROM generate_series(1, 8000);
CREATE INDEX by_body ON item(body);
SELECT count(*), sum(length(b.body)) FROM item a JOIN item b ON b.id = a.kind;
DELETE FROM item WHERE id % 3 = 0;
UPDATE item SET body = body || body WHERE kind < 30;
VACUUM;
SELECT kind, hex(sha3(group_concat(body))) FROM item GROUP BY kind LIMIT 10;
PRAGMA integrity_check;
