-- Times are seconds since the epoch.

-- One pass of one series through the node. A series that changes afterwards gets another job.
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    series_uid  TEXT NOT NULL,
    study_uid   TEXT NOT NULL,
    corrected   INTEGER NOT NULL,            -- for attenuation
    amendment   TEXT,                        -- an Amendment, as JSON
    source      TEXT NOT NULL,               -- one instance's Source, as JSON
    state       TEXT NOT NULL,
    changed_at  REAL NOT NULL,               -- the last change of state or, while receiving, the last instance
    leased_at   REAL,
    due_at      REAL NOT NULL DEFAULT 0,     -- no new attempt before this
    failures    INTEGER NOT NULL DEFAULT 0,  -- in the present state
    instances   INTEGER NOT NULL DEFAULT 0,  -- how many rows it has in that table
    hold_reason TEXT                         -- when set, the job ends as held
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_series ON jobs (series_uid, id);
CREATE INDEX jobs_by_study ON jobs (study_uid);

CREATE TABLE events (
    job  INTEGER NOT NULL REFERENCES jobs,
    at   REAL NOT NULL,
    what TEXT NOT NULL
);
CREATE INDEX events_by_job ON events (job);

CREATE TABLE instances (
    job         INTEGER NOT NULL REFERENCES jobs,
    uid         TEXT NOT NULL,
    digest      TEXT NOT NULL,  -- names the file in the spool
    depth_mm    REAL,           -- along the slice's normal
    declared    INTEGER,        -- how many instances the header says that the series has
    multiframe  INTEGER NOT NULL,
    site_tracer TEXT,           -- by the site's rule for the way that it came in
    origin      TEXT NOT NULL CHECK (origin IN ('new', 'inherited', 'replaced')),
    PRIMARY KEY (job, uid)
) WITHOUT ROWID;

-- The DICOM objects that a job has made.
CREATE TABLE objects (
    job              INTEGER NOT NULL REFERENCES jobs,
    name             TEXT NOT NULL,
    sop_class_uid    TEXT NOT NULL,
    sop_instance_uid TEXT NOT NULL,
    series_uid       TEXT NOT NULL,
    PRIMARY KEY (job, name)
);

-- A destination's final answer to an object. An object with no row here is still to be sent there.
CREATE TABLE deliveries (
    job         INTEGER NOT NULL,
    name        TEXT NOT NULL,
    destination TEXT NOT NULL,  -- AE title
    at          REAL NOT NULL,
    refusal     TEXT,           -- NULL when the destination stored it
    PRIMARY KEY (job, name, destination),
    FOREIGN KEY (job, name) REFERENCES objects
);
