-- Format version 1. Times inside a source are seconds from its first frame.

CREATE TABLE state (identity TEXT NOT NULL, revision INTEGER NOT NULL, footage_revision INTEGER NOT NULL);
INSERT INTO state VALUES (lower(hex(randomblob(8))), 0, 0);

-- What the user asked to index, so that the window can carry on with it.
CREATE TABLE roots (path TEXT PRIMARY KEY, crops INTEGER NOT NULL);

CREATE TABLE cameras (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    found_as TEXT UNIQUE,  -- the name in the paths, so that new files follow a renamed camera
    zone TEXT NOT NULL,
    correction REAL NOT NULL DEFAULT 0
);

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('video', 'still', 'crop')),
    size INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    start TEXT,
    start_origin TEXT NOT NULL CHECK (start_origin IN ('name', 'file', 'user', 'ambiguous', 'unknown')),
    duration REAL NOT NULL,
    rate REAL NOT NULL,
    rate_origin TEXT NOT NULL,
    problem TEXT NOT NULL,
    copy_of INTEGER REFERENCES sources,
    replaced INTEGER NOT NULL DEFAULT 0  -- the file at this path has since been indexed with other bytes
);
CREATE INDEX sources_by_path ON sources (path);
CREATE INDEX sources_by_hash ON sources (sha256);
CREATE INDEX sources_by_camera ON sources (camera_id, start);
CREATE INDEX sources_by_original ON sources (copy_of);

CREATE TABLE omissions (path TEXT PRIMARY KEY, reason TEXT NOT NULL, failed INTEGER NOT NULL);

CREATE TABLE anchors (
    source_id INTEGER NOT NULL REFERENCES sources,
    seconds REAL NOT NULL,
    moment TEXT NOT NULL,
    PRIMARY KEY (source_id, seconds)
);

-- Readers keep the cameras, sources and clocks in memory until this number changes.
CREATE TRIGGER cameras_update AFTER UPDATE ON cameras BEGIN UPDATE state SET footage_revision = footage_revision + 1; END;
CREATE TRIGGER sources_insert AFTER INSERT ON sources BEGIN UPDATE state SET footage_revision = footage_revision + 1; END;
CREATE TRIGGER sources_update AFTER UPDATE ON sources BEGIN UPDATE state SET footage_revision = footage_revision + 1; END;
CREATE TRIGGER anchors_insert AFTER INSERT ON anchors BEGIN UPDATE state SET footage_revision = footage_revision + 1; END;
CREATE TRIGGER anchors_delete AFTER DELETE ON anchors BEGIN UPDATE state SET footage_revision = footage_revision + 1; END;

CREATE TABLE stretches (
    id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    start REAL NOT NULL,
    end REAL NOT NULL,
    covered TEXT,  -- JSON spans; NULL until it is scanned
    lost REAL NOT NULL DEFAULT 0,
    entry TEXT NOT NULL,
    counted INTEGER NOT NULL,
    times BLOB NOT NULL
);
CREATE INDEX stretches_by_source ON stretches (source_id, start);

CREATE TABLE sightings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL,  -- of the case, when this row or its descriptions last changed
    listed INTEGER NOT NULL,
    joined_to INTEGER REFERENCES sightings,
    source_id INTEGER NOT NULL REFERENCES sources,  -- of the best shot
    best_shot INTEGER,
    seconds REAL NOT NULL DEFAULT 0,
    first REAL NOT NULL DEFAULT 0,  -- negative, or past the end, when it goes on in another file
    last REAL NOT NULL DEFAULT 0,
    monochrome INTEGER NOT NULL DEFAULT 0,
    direction INTEGER NOT NULL DEFAULT -1,
    plate TEXT NOT NULL DEFAULT '',
    cells BLOB,  -- a 32 x 32 bitmap of where its centre has been
    classes BLOB  -- probabilities of each colour, type and view, a byte each
);
CREATE INDEX sightings_by_revision ON sightings (revision);
CREATE INDEX sightings_by_source ON sightings (source_id);
CREATE INDEX sightings_by_plate ON sightings (plate) WHERE plate != '';

CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,
    sighting_id INTEGER NOT NULL REFERENCES sightings,
    source_id INTEGER NOT NULL REFERENCES sources,
    first REAL NOT NULL,
    last REAL NOT NULL,
    shift REAL NOT NULL DEFAULT 0,  -- added to its times to put a sighting's tracks on one axis
    follows INTEGER NOT NULL DEFAULT 0,
    followed INTEGER NOT NULL DEFAULT 0,
    looks BLOB NOT NULL,
    detections BLOB NOT NULL
);
CREATE INDEX tracks_by_sighting ON tracks (sighting_id, shift, first);
CREATE INDEX tracks_by_end ON tracks (source_id, last);

CREATE TABLE shots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sighting_id INTEGER NOT NULL REFERENCES sightings,
    source_id INTEGER NOT NULL REFERENCES sources,
    seconds REAL NOT NULL,
    box TEXT NOT NULL,
    merit REAL NOT NULL,
    monochrome INTEGER NOT NULL,
    jpeg BLOB NOT NULL
);
CREATE INDEX shots_by_sighting ON shots (sighting_id);

CREATE TABLE descriptions (
    sighting_id INTEGER NOT NULL REFERENCES sightings,
    encoder TEXT NOT NULL CHECK (encoder IN ('small', 'large')),
    model TEXT NOT NULL,  -- the hash of the model that made it
    classes BLOB NOT NULL,
    identity BLOB NOT NULL,  -- templates, a signed byte a dimension
    grey BLOB NOT NULL,
    shape BLOB NOT NULL,
    text BLOB NOT NULL,
    drift BLOB NOT NULL,
    PRIMARY KEY (sighting_id, encoder)
);

-- The sightings that each encoder has still to describe, for the model named in `encoders`.
CREATE TABLE encoders (encoder TEXT PRIMARY KEY, model TEXT NOT NULL);
CREATE TABLE undescribed (encoder TEXT, sighting_id INTEGER, PRIMARY KEY (encoder, sighting_id)) WITHOUT ROWID;

CREATE TABLE searches (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL DEFAULT '{}',
    notes TEXT NOT NULL DEFAULT ''
);

CREATE TABLE probes (
    id INTEGER PRIMARY KEY,
    search_id INTEGER NOT NULL REFERENCES searches,
    name TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    box TEXT,
    sighting_id INTEGER REFERENCES sightings,
    picture BLOB NOT NULL
);

CREATE TABLE verdicts (
    search_id INTEGER NOT NULL REFERENCES searches,
    sighting_id INTEGER NOT NULL REFERENCES sightings,
    verdict TEXT CHECK (verdict IN ('confirmed', 'rejected')),
    note TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (search_id, sighting_id)
);
CREATE INDEX verdicts_by_sighting ON verdicts (sighting_id);

CREATE TABLE log (
    number INTEGER PRIMARY KEY,
    moment TEXT NOT NULL,
    user TEXT NOT NULL,
    action TEXT NOT NULL,
    details TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE TRIGGER log_is_not_edited BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER log_is_not_shortened BEFORE DELETE ON log BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
