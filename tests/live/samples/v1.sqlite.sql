BEGIN TRANSACTION;
CREATE TABLE aliases (
	experiment INTEGER NOT NULL, 
	alias TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	PRIMARY KEY (experiment, alias)
)
 WITHOUT ROWID

;
INSERT INTO "aliases" VALUES(1,'0',2);
INSERT INTO "aliases" VALUES(1,'1',3);
INSERT INTO "aliases" VALUES(1,'2',4);
INSERT INTO "aliases" VALUES(1,'3',5);
INSERT INTO "aliases" VALUES(1,'4',6);
INSERT INTO "aliases" VALUES(1,'5',7);
INSERT INTO "aliases" VALUES(1,'6',8);
INSERT INTO "aliases" VALUES(1,'7',9);
INSERT INTO "aliases" VALUES(1,'8',10);
INSERT INTO "aliases" VALUES(1,'9',11);
INSERT INTO "aliases" VALUES(1,'alias',0);
INSERT INTO "aliases" VALUES(1,'first',0);
INSERT INTO "aliases" VALUES(1,'late',1);
INSERT INTO "aliases" VALUES(1,'open',12);
INSERT INTO "aliases" VALUES(2,'only',0);
CREATE TABLE decisions (
	experiment INTEGER NOT NULL, 
	arm INTEGER NOT NULL, 
	number BIGINT NOT NULL, 
	learned BIGINT NOT NULL, 
	time DOUBLE NOT NULL, 
	probability DOUBLE NOT NULL, 
	id TEXT NOT NULL, 
	stratum TEXT NOT NULL, 
	unit TEXT, 
	context TEXT, 
	reward DOUBLE, 
	late_reward DOUBLE, 
	reward_time DOUBLE, 
	lesson BIGINT, 
	PRIMARY KEY (experiment, number)
)
 WITHOUT ROWID

;
INSERT INTO "decisions" VALUES(1,0,0,0,1699999900.0,0.5,'first','s0-a5cabe61-1002','ann',NULL,1.0,NULL,1699999900.0,NULL);
INSERT INTO "decisions" VALUES(1,1,1,0,1699999900.0,4.83333333333333337034e-01,'late','s0-eae0f06c-2003',NULL,NULL,NULL,1.0,1700000000.0,NULL);
INSERT INTO "decisions" VALUES(1,2,2,0,1699999900.0,9.33333333333333348136e-01,'0','s0-eae0f06c-3',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,2,3,0,1699999900.0,3.33333333333333314829e-01,'1','s0-eae0f06c',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,0,4,0,1699999900.0,4.83333333333333337034e-01,'2','s0-eae0f06c-1002',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,1,5,0,1699999900.0,9.33333333333333348136e-01,'3','s0-eae0f06c-2',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,0,6,0,1699999900.0,3.33333333333333314829e-01,'4','s0-eae0f06c',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,2,7,0,1699999900.0,4.83333333333333337034e-01,'5','s0-eae0f06c-2003',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,1,8,0,1699999900.0,9.33333333333333348136e-01,'6','s0-eae0f06c-2',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,0,9,0,1699999900.0,3.33333333333333314829e-01,'7','s0-eae0f06c',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,1,10,0,1699999900.0,4.83333333333333337034e-01,'8','s0-eae0f06c-2003',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,2,11,0,1699999900.0,9.33333333333333348136e-01,'9','s0-eae0f06c-3',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(1,1,12,12,1700000000.0,0.05,'open','s0-a5cabe61-1',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(2,0,0,0,1700000000.0,1.0,'only','s0-91d6039a-1',NULL,NULL,2.5,NULL,1700000000.0,0);
CREATE TABLE experiments (
	experiment INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	decided BIGINT NOT NULL, 
	lessons BIGINT NOT NULL, 
	learned BIGINT NOT NULL, 
	tallied BIGINT NOT NULL, 
	saved BIGINT NOT NULL, 
	clock DOUBLE NOT NULL, 
	UNIQUE (name)
);
INSERT INTO "experiments" VALUES(1,'headline',1692384595094097594,13,0,12,12,1,1700000000.0);
INSERT INTO "experiments" VALUES(2,'scores',2714657117476003141,1,1,0,0,0,1700000000.0);
CREATE TABLE multiarm_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT multiarm_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "multiarm_version" VALUES('1');
CREATE TABLE states (
	experiment INTEGER NOT NULL, 
	settings TEXT NOT NULL, 
	snapshot TEXT NOT NULL, 
	PRIMARY KEY (experiment)
);
INSERT INTO "states" VALUES(1,'{"arms": ["a", "b", 3], "arm_status": ["active", "active", "retired"], "policy": "auto", "contextual": false, "window": 60.0, "default_reward": 0.0, "floor": "auto", "bounds": null, "limits": [-1e+100, 1e+100], "created": 1699999900.0, "status": "running", "held": null}','{"decided": 1, "learned": 0, "strata": ["s0-a5cabe61-1002"]}
{"format": "multiarm.bandit", "version": 1, "arms": ["a", "b", 3], "policy": {"name": "auto", "parameters": {"horizon": null}, "built_in": true}, "seed": 4076952214395708, "floor": "auto", "patience": 1000000000000000, "step": 2, "picks": 1, "run_state": {"least": "inf", "most": "-inf", "novelties": 0.0, "origin": 0.0, "span": 1.0, "per_span": 0.0, "refit_in": 0.0, "refit_range": 0.0, "prior_mean": 0.5, "prior_weight": 2.0, "dispersion": 1.0, "reach": 0.0, "quota": 0.0, "known": 0.0, "new_lift": 0.5, "new_width": 1.0, "new_weight": 1.0}, "arm_state": {"mean": [0.0, 0.0, 0.0], "count": [0.0, 0.0, 0.0], "tries": [1.0, 0.0, 0.0], "closed": [0.0, 0.0, 0.0], "stale": [0.0, 0.0, 0.0], "squares": [0.0, 0.0, 0.0], "refresh_at": [0.0, 0.0, 0.0], "share": [0.0, 0.0, 0.0], "lift": [0.5, 0.5, 0.5], "width": [1.0, 1.0, 1.0], "weight": [1.0, 1.0, 1.0]}, "memory": ""}');
INSERT INTO "states" VALUES(2,'{"arms": [0, 1], "arm_status": ["active", "active"], "policy": "thompson:bounds=(0,5)", "contextual": false, "window": 600.0, "default_reward": null, "floor": "auto", "bounds": null, "limits": [0.0, 5.0], "created": 1700000000.0, "status": "running", "held": null}','{"decided": 0, "learned": 0, "strata": []}
{"format": "multiarm.bandit", "version": 1, "arms": [0, 1], "policy": {"name": "thompson", "parameters": {"bounds": [0.0, 5.0], "prior": [1.0, 1.0]}, "built_in": true}, "seed": 2168739132245128, "floor": "auto", "patience": 10000, "step": 1, "picks": 0, "run_state": {}, "arm_state": {"mean": [0.0, 0.0], "count": [0.0, 0.0], "tries": [0.0, 0.0], "closed": [0.0, 0.0], "stale": [0.0, 0.0]}, "memory": ""}');
CREATE TABLE sums (
	experiment INTEGER NOT NULL, 
	arm INTEGER NOT NULL, 
	stratum TEXT NOT NULL, 
	count DOUBLE NOT NULL, 
	total DOUBLE NOT NULL, 
	squares DOUBLE NOT NULL, 
	weight DOUBLE NOT NULL, 
	weight_total DOUBLE NOT NULL, 
	weight2 DOUBLE NOT NULL, 
	weight2_total DOUBLE NOT NULL, 
	weight2_squares DOUBLE NOT NULL, 
	weight3 DOUBLE NOT NULL, 
	missing DOUBLE NOT NULL, 
	lowest DOUBLE NOT NULL, 
	highest DOUBLE NOT NULL, 
	changed BIGINT NOT NULL, 
	PRIMARY KEY (experiment, stratum, arm)
)
 WITHOUT ROWID

;
INSERT INTO "sums" VALUES(1,0,'s0-a5cabe61-1002',1.0,1.0,1.0,2.0,2.0,4.0,4.0,4.0,8.0,0.0,1.0,1.0,12);
INSERT INTO "sums" VALUES(1,0,'s0-eae0f06c',2.0,0.0,0.0,6.0,0.0,18.0,0.0,0.0,54.0,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,2,'s0-eae0f06c',1.0,0.0,0.0,3.0,0.0,9.0,0.0,0.0,27.0,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,0,'s0-eae0f06c-1002',1.0,0.0,0.0,2.06896551724137944816e+00,0.0,4.28061831153388894222e+00,0.0,0.0,8.85645167903563290678e+00,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,1,'s0-eae0f06c-2',2.0,0.0,0.0,2.1428571428571427937e+00,0.0,2.29591836734693854893e+00,0.0,0.0,2.45991253644314866733e+00,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,1,'s0-eae0f06c-2003',2.0,0.0,0.0,4.13793103448275889633e+00,0.0,8.56123662306777788444e+00,0.0,0.0,1.77129033580712658135e+01,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,2,'s0-eae0f06c-2003',1.0,0.0,0.0,2.06896551724137944816e+00,0.0,4.28061831153388894222e+00,0.0,0.0,8.85645167903563290678e+00,0.0,0.0,0.0,12);
INSERT INTO "sums" VALUES(1,2,'s0-eae0f06c-3',2.0,0.0,0.0,2.1428571428571427937e+00,0.0,2.29591836734693854893e+00,0.0,0.0,2.45991253644314866733e+00,0.0,0.0,0.0,12);
CREATE TABLE tokens (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	PRIMARY KEY (name)
)
 WITHOUT ROWID

;
INSERT INTO "tokens" VALUES('website','client','9f5e062ecbf58fa8a50aaf9d91063d0f7f3cf935fa67ca3cd14dc729bb680c1a');
CREATE INDEX decisions_by_unit ON decisions ((experiment + 0), unit) WHERE unit IS NOT NULL;
CREATE INDEX decisions_by_lesson ON decisions ((experiment + 0), lesson) WHERE lesson IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('experiments',2);
COMMIT;
