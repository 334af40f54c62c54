"""The library's tables: the first format, and the migration that gives today's."""

import sqlite3

from beliefscan.daemon.storage.database import pragma, run_script

FORMAT_1 = """
    CREATE TABLE library (revision INTEGER NOT NULL);
    INSERT INTO library VALUES (0);
    CREATE TABLE objects (
        name TEXT PRIMARY KEY,
        label TEXT,
        tolerance REAL,
        learned REAL NOT NULL,
        edition TEXT NOT NULL,
        model_version INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        model BLOB NOT NULL
    );
    CREATE TABLE sources (
        name TEXT NOT NULL REFERENCES objects ON DELETE CASCADE,
        specimen INTEGER,  -- null for a mesh
        checksum INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    CREATE INDEX sources_by_name ON sources (name, specimen)
"""

# Adds numbers and revisions. Objects are numbered in the order in which they were learned.
_FORMAT_2 = """
    ALTER TABLE objects RENAME TO old_objects;
    ALTER TABLE sources RENAME TO old_sources;
    CREATE TABLE objects (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        number INTEGER NOT NULL UNIQUE,
        revision INTEGER NOT NULL,  -- its latest, which the model is of
        edition TEXT NOT NULL,
        model_version INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        model BLOB NOT NULL
    );
    CREATE TABLE revisions (
        object INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
        revision INTEGER NOT NULL,
        saved REAL NOT NULL,
        change TEXT NOT NULL,
        label TEXT,
        tolerance REAL,
        picks TEXT NOT NULL,  -- JSON: {name: placement}
        learned REAL NOT NULL,
        sources TEXT NOT NULL,  -- JSON: [[specimen, source id]]; a mesh has no specimen
        PRIMARY KEY (object, revision)
    );
    CREATE TABLE sources (  -- each is kept once, however many revisions use it
        id INTEGER PRIMARY KEY,
        object INTEGER NOT NULL REFERENCES objects ON DELETE CASCADE,
        checksum INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    CREATE INDEX sources_by_object ON sources (object, checksum);
    CREATE TABLE numbers (  -- all that were ever given: a row outlives its object
        number INTEGER PRIMARY KEY,
        object INTEGER NOT NULL
    );
    INSERT INTO objects
        SELECT number, name, number, 1, edition, model_version, checksum, model
        FROM old_objects JOIN (
            SELECT name, row_number() OVER (ORDER BY learned, name) AS number FROM old_objects
        ) USING (name);
    INSERT INTO numbers SELECT number, id FROM objects;
    INSERT INTO sources
        SELECT old.rowid, id, old.checksum, data FROM old_sources AS old JOIN objects USING (name);
    INSERT INTO revisions
        SELECT id, 1, learned, 'learned', label, tolerance, '{}', learned, (
            SELECT json_group_array(json_array(specimen, source)) FROM (
                SELECT specimen, rowid AS source FROM old_sources
                WHERE old_sources.name = objects.name ORDER BY rowid
            )
        )
        FROM objects JOIN old_objects USING (name);
    DROP TABLE old_sources;
    DROP TABLE old_objects
"""


def to_format_2(database: sqlite3.Connection) -> None:
    run_script(database, _FORMAT_2)
    for _ in range(pragma(database, "freelist_count")):  # half the file
        database.execute("PRAGMA incremental_vacuum(1)").fetchall()
