CREATE TABLE aliases (
    experiment integer NOT NULL,
    alias text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL
);
CREATE TABLE decisions (
    experiment integer NOT NULL,
    arm integer NOT NULL,
    number bigint NOT NULL,
    learned bigint NOT NULL,
    "time" double precision NOT NULL,
    probability double precision NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    stratum text NOT NULL COLLATE pg_catalog."C",
    unit text COLLATE pg_catalog."C",
    context text COLLATE pg_catalog."C",
    reward double precision,
    late_reward double precision,
    reward_time double precision,
    lesson bigint
);
CREATE TABLE experiments (
    experiment integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    revision bigint NOT NULL,
    decided bigint NOT NULL,
    lessons bigint NOT NULL,
    learned bigint NOT NULL,
    tallied bigint NOT NULL,
    saved bigint NOT NULL,
    clock double precision NOT NULL
);
CREATE SEQUENCE experiments_experiment_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE experiments_experiment_seq OWNED BY experiments.experiment;
CREATE TABLE multiarm_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE states (
    experiment integer NOT NULL,
    settings text NOT NULL,
    snapshot text NOT NULL
);
CREATE TABLE sums (
    experiment integer NOT NULL,
    arm integer NOT NULL,
    stratum text NOT NULL COLLATE pg_catalog."C",
    count double precision NOT NULL,
    total double precision NOT NULL,
    squares double precision NOT NULL,
    weight double precision NOT NULL,
    weight_total double precision NOT NULL,
    weight2 double precision NOT NULL,
    weight2_total double precision NOT NULL,
    weight2_squares double precision NOT NULL,
    weight3 double precision NOT NULL,
    missing double precision NOT NULL,
    lowest double precision NOT NULL,
    highest double precision NOT NULL,
    changed bigint NOT NULL
);
CREATE TABLE tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY experiments ALTER COLUMN experiment SET DEFAULT nextval('experiments_experiment_seq'::regclass);
INSERT INTO aliases VALUES (1, 'first', 0);
INSERT INTO aliases VALUES (1, 'alias', 0);
INSERT INTO aliases VALUES (1, 'late', 1);
INSERT INTO aliases VALUES (1, '0', 2);
INSERT INTO aliases VALUES (1, '1', 3);
INSERT INTO aliases VALUES (1, '2', 4);
INSERT INTO aliases VALUES (1, '3', 5);
INSERT INTO aliases VALUES (1, '4', 6);
INSERT INTO aliases VALUES (1, '5', 7);
INSERT INTO aliases VALUES (1, '6', 8);
INSERT INTO aliases VALUES (1, '7', 9);
INSERT INTO aliases VALUES (1, '8', 10);
INSERT INTO aliases VALUES (1, '9', 11);
INSERT INTO aliases VALUES (1, 'open', 12);
INSERT INTO aliases VALUES (2, 'only', 0);
INSERT INTO decisions VALUES (1, 0, 0, 0, 1699999900, 0.5, 'first', 's0-a5cabe61-1002', 'ann', NULL, 1, NULL, 1699999900, NULL);
INSERT INTO decisions VALUES (1, 2, 2, 0, 1699999900, 0.9333333333333333, '0', 's0-eae0f06c-3', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 2, 3, 0, 1699999900, 0.3333333333333333, '1', 's0-eae0f06c', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 0, 4, 0, 1699999900, 0.48333333333333334, '2', 's0-eae0f06c-1002', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 1, 5, 0, 1699999900, 0.9333333333333333, '3', 's0-eae0f06c-2', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 0, 6, 0, 1699999900, 0.3333333333333333, '4', 's0-eae0f06c', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 2, 7, 0, 1699999900, 0.48333333333333334, '5', 's0-eae0f06c-2003', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 1, 8, 0, 1699999900, 0.9333333333333333, '6', 's0-eae0f06c-2', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 0, 9, 0, 1699999900, 0.3333333333333333, '7', 's0-eae0f06c', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 1, 10, 0, 1699999900, 0.48333333333333334, '8', 's0-eae0f06c-2003', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 2, 11, 0, 1699999900, 0.9333333333333333, '9', 's0-eae0f06c-3', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (1, 1, 1, 0, 1699999900, 0.48333333333333334, 'late', 's0-eae0f06c-2003', NULL, NULL, NULL, 1, 1700000000, NULL);
INSERT INTO decisions VALUES (1, 1, 12, 12, 1700000000, 0.05, 'open', 's0-a5cabe61-1', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO decisions VALUES (2, 0, 0, 0, 1700000000, 1, 'only', 's0-91d6039a-1', NULL, NULL, 2.5, NULL, 1700000000, 0);
INSERT INTO experiments VALUES (1, 'headline', 1833687106680887099, 13, 0, 12, 12, 1, 1700000000);
INSERT INTO experiments VALUES (2, 'scores', 4044516938863438933, 1, 1, 0, 0, 0, 1700000000);
INSERT INTO multiarm_version VALUES ('1');
INSERT INTO states VALUES (1, '{"arms": ["a", "b", 3], "arm_status": ["active", "active", "retired"], "policy": "auto", "contextual": false, "window": 60.0, "default_reward": 0.0, "floor": "auto", "bounds": null, "limits": [-1e+100, 1e+100], "created": 1699999900.0, "status": "running", "held": null}', '{"decided": 1, "learned": 0, "strata": ["s0-a5cabe61-1002"]}
{"format": "multiarm.bandit", "version": 1, "arms": ["a", "b", 3], "policy": {"name": "auto", "parameters": {"horizon": null}, "built_in": true}, "seed": 4076952214395708, "floor": "auto", "patience": 1000000000000000, "step": 2, "picks": 1, "run_state": {"least": "inf", "most": "-inf", "novelties": 0.0, "origin": 0.0, "span": 1.0, "per_span": 0.0, "refit_in": 0.0, "refit_range": 0.0, "prior_mean": 0.5, "prior_weight": 2.0, "dispersion": 1.0, "reach": 0.0, "quota": 0.0, "known": 0.0, "new_lift": 0.5, "new_width": 1.0, "new_weight": 1.0}, "arm_state": {"mean": [0.0, 0.0, 0.0], "count": [0.0, 0.0, 0.0], "tries": [1.0, 0.0, 0.0], "closed": [0.0, 0.0, 0.0], "stale": [0.0, 0.0, 0.0], "squares": [0.0, 0.0, 0.0], "refresh_at": [0.0, 0.0, 0.0], "share": [0.0, 0.0, 0.0], "lift": [0.5, 0.5, 0.5], "width": [1.0, 1.0, 1.0], "weight": [1.0, 1.0, 1.0]}, "memory": ""}');
INSERT INTO states VALUES (2, '{"arms": [0, 1], "arm_status": ["active", "active"], "policy": "thompson:bounds=(0,5)", "contextual": false, "window": 600.0, "default_reward": null, "floor": "auto", "bounds": null, "limits": [0.0, 5.0], "created": 1700000000.0, "status": "running", "held": null}', '{"decided": 0, "learned": 0, "strata": []}
{"format": "multiarm.bandit", "version": 1, "arms": [0, 1], "policy": {"name": "thompson", "parameters": {"bounds": [0.0, 5.0], "prior": [1.0, 1.0]}, "built_in": true}, "seed": 2168739132245128, "floor": "auto", "patience": 10000, "step": 1, "picks": 0, "run_state": {}, "arm_state": {"mean": [0.0, 0.0], "count": [0.0, 0.0], "tries": [0.0, 0.0], "closed": [0.0, 0.0], "stale": [0.0, 0.0]}, "memory": ""}');
INSERT INTO sums VALUES (1, 2, 's0-eae0f06c-2003', 1, 0, 0, 2.0689655172413794, 0, 4.280618311533889, 0, 0, 8.856451679035633, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 0, 's0-a5cabe61-1002', 1, 1, 1, 2, 2, 4, 4, 4, 8, 0, 1, 1, 12);
INSERT INTO sums VALUES (1, 0, 's0-eae0f06c', 2, 0, 0, 6, 0, 18, 0, 0, 54, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 1, 's0-eae0f06c-2003', 2, 0, 0, 4.137931034482759, 0, 8.561236623067778, 0, 0, 17.712903358071266, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 1, 's0-eae0f06c-2', 2, 0, 0, 2.142857142857143, 0, 2.2959183673469385, 0, 0, 2.4599125364431487, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 0, 's0-eae0f06c-1002', 1, 0, 0, 2.0689655172413794, 0, 4.280618311533889, 0, 0, 8.856451679035633, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 2, 's0-eae0f06c', 1, 0, 0, 3, 0, 9, 0, 0, 27, 0, 0, 0, 12);
INSERT INTO sums VALUES (1, 2, 's0-eae0f06c-3', 2, 0, 0, 2.142857142857143, 0, 2.2959183673469385, 0, 0, 2.4599125364431487, 0, 0, 0, 12);
INSERT INTO tokens VALUES ('website', 'client', '29adab3423196bdf9e2398f27a8e648622913e42f2ca73202752b1e144bad49a');
SELECT pg_catalog.setval('experiments_experiment_seq', 2, true);
ALTER TABLE ONLY aliases
    ADD CONSTRAINT aliases_pkey PRIMARY KEY (experiment, alias);
ALTER TABLE ONLY decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (experiment, number);
ALTER TABLE ONLY experiments
    ADD CONSTRAINT experiments_name_key UNIQUE (name);
ALTER TABLE ONLY experiments
    ADD CONSTRAINT experiments_pkey PRIMARY KEY (experiment);
ALTER TABLE ONLY multiarm_version
    ADD CONSTRAINT multiarm_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY states
    ADD CONSTRAINT states_pkey PRIMARY KEY (experiment);
ALTER TABLE ONLY sums
    ADD CONSTRAINT sums_pkey PRIMARY KEY (experiment, stratum, arm);
ALTER TABLE ONLY tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
CREATE INDEX decisions_by_lesson ON decisions USING btree (((experiment + 0)), lesson) WHERE (lesson IS NOT NULL);
CREATE INDEX decisions_by_unit ON decisions USING btree (((experiment + 0)), unit) WHERE (unit IS NOT NULL);
