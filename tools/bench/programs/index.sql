-- SPDX-License-Identifier: MIT
-- Fills, indexes, rewrites and groups a table of @rows rows in memory.
CREATE TABLE records (id INTEGER PRIMARY KEY, tag TEXT, name TEXT);
INSERT INTO records
	SELECT value, 't' || (value % 997), hex(zeroblob(value % 90))
	FROM generate_series(1, @rows);
CREATE INDEX by_tag ON records (tag);
UPDATE records SET name = upper(name || tag) || replace(tag, 't', 'tag');
CREATE TABLE groups AS
	SELECT sum(id) AS total, group_concat(name) AS names
	FROM records GROUP BY tag;
CREATE TABLE verdict (correct NOT NULL CHECK (correct));
INSERT INTO verdict SELECT sum(total) = @rows * (@rows + 1) / 2 FROM groups;
