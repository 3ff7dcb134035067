-- Times are seconds since the epoch.

-- One pass of one series through the node. A series that changes afterwards gets another job.
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    series_uid  TEXT NOT NULL,
    study_uid   TEXT NOT NULL,
    accession   TEXT,
    patient     TEXT,                        -- Source.patient
    corrected   INTEGER NOT NULL,            -- for attenuation
    amendment   TEXT,                        -- an Amendment, as JSON
    source      TEXT NOT NULL,               -- one instance's Source, as JSON
    state       TEXT NOT NULL,
    changed_at  REAL NOT NULL,               -- the last change of state or, while receiving, the last instance
    leased_at   REAL,
    due_at      REAL NOT NULL DEFAULT 0,     -- no new attempt before this
    failures    INTEGER NOT NULL DEFAULT 0,  -- in the present state
    instances   INTEGER NOT NULL DEFAULT 0,  -- how many rows it has in that table
    outcome     TEXT,                        -- of its result, once it has one
    hold_reason TEXT,                        -- when set, the job ends as held
    undelivered TEXT,                        -- likewise, but a resend clears it
    images      TEXT NOT NULL DEFAULT 'kept' CHECK (images IN ('kept', 'expired', 'deleted'))
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_series ON jobs (series_uid, id);
CREATE INDEX jobs_by_study ON jobs (study_uid);
CREATE INDEX jobs_by_accession ON jobs (accession);
CREATE INDEX jobs_by_patient ON jobs (patient);
CREATE INDEX jobs_with_images ON jobs (images, state, changed_at) WHERE images != 'deleted';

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
CREATE INDEX instances_by_digest ON instances (digest);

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

-- Storage Commitment for all that a destination has stored of a job.
CREATE TABLE commitments (
    job             INTEGER NOT NULL REFERENCES jobs,
    destination     TEXT NOT NULL,
    state           TEXT NOT NULL CHECK (state IN ('awaited', 'committed', 'unavailable', 'failed')),
    transaction_uid TEXT UNIQUE,
    due_at          REAL NOT NULL DEFAULT 0,  -- when to ask, or to ask again
    failures        INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job, destination)
);
CREATE INDEX commitments_awaited ON commitments (destination, due_at) WHERE state = 'awaited';

-- The earlier results that a job's report shows.
CREATE TABLE priors (
    prior INTEGER NOT NULL REFERENCES jobs,
    job   INTEGER NOT NULL REFERENCES jobs,
    PRIMARY KEY (prior, job)
) WITHOUT ROWID;

-- Running totals, so that no figure needs a pass over all the jobs.
CREATE TABLE tallies (
    name    TEXT NOT NULL,
    label   TEXT NOT NULL,
    count   INTEGER NOT NULL DEFAULT 1,
    seconds REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (name, label)
) WITHOUT ROWID;
CREATE TRIGGER job_opened AFTER INSERT ON jobs BEGIN
    INSERT INTO tallies (name, label) VALUES ('state', new.state) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN
    UPDATE tallies SET count = count - 1 WHERE name = 'state' AND label = old.state;
    INSERT INTO tallies (name, label) VALUES ('state', new.state) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER job_concluded AFTER UPDATE OF outcome ON jobs BEGIN
    INSERT INTO tallies (name, label) VALUES ('outcome', new.outcome) ON CONFLICT DO UPDATE SET count = count + 1;
END;

-- What the services have to say of themselves at present.
CREATE TABLE notes (
    name TEXT PRIMARY KEY,
    text TEXT NOT NULL
) WITHOUT ROWID;
