BEGIN TRANSACTION;
CREATE TABLE actions (
	id INTEGER NOT NULL,
	time_s DOUBLE NOT NULL,
	host VARCHAR(255),
	action VARCHAR(32) NOT NULL,
	reason TEXT NOT NULL,
	advised BOOLEAN NOT NULL,
	saving_w DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "actions" VALUES(1,1000000011.0,'cn1','wake','a burst',1,92.0);
INSERT INTO "actions" VALUES(2,1000000980.0,NULL,'site_normal','site east: by solar-rule and the guards, for 2000 W with 27.5 C at the inlet and 31.0 C outside',0,NULL);
INSERT INTO "actions" VALUES(3,1000000980.0,NULL,'cooling','site east: ac: by solar-rule and the guards, for 2000 W with 27.5 C at the inlet and 31.0 C outside',0,NULL);
INSERT INTO "actions" VALUES(4,1000000981.0,NULL,'site_safe','site east: the controller is stopping, so cooling is left on its safe setting',0,NULL);
INSERT INTO "actions" VALUES(5,1000000985.0,NULL,'maintenance','on, by admin: an upgrade',0,NULL);
CREATE TABLE bmc_readings (
	host VARCHAR(255) NOT NULL,
	reading JSON NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "bmc_readings" VALUES('cn1','{"time_s": 1000000004.0, "power_w": 140.0, "inlet_c": 21.5, "problem": "no answer", "unreachable": true}');
CREATE TABLE curves (
	host VARCHAR(255) NOT NULL,
	revision BIGINT NOT NULL,
	scope VARCHAR(32),
	cpus INTEGER NOT NULL,
	status VARCHAR(32) NOT NULL,
	power_w JSON,
	samples INTEGER NOT NULL,
	fitted_at_s DOUBLE NOT NULL,
	pending BLOB NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "curves" VALUES('cn1',1,'wall',32,'fitted','[100.0, 112.5, 125.0, 137.5, 150.0, 162.5, 175.0, 187.5, 200.0, 212.5, 225.0]',3,1000000001.0,X'0000000165CDCD410000003F00802243');
CREATE TABLE decisions (
	seq INTEGER NOT NULL,
	id VARCHAR(32) NOT NULL,
	server VARCHAR(36) NOT NULL,
	host VARCHAR(255),
	preferred VARCHAR(255),
	decision JSON NOT NULL,
	PRIMARY KEY (seq),
	UNIQUE (id)
);
INSERT INTO "decisions" VALUES(1,'d1','s1','cn1','cn2','{"time_s": 1000000027.0, "mode": "shadow", "scheduler": "sched1", "policy": "efficient", "vcpus": 4.0, "ram_gb": 8.0, "hosts": 2, "candidates": [{"host": "cn2", "rank": 1, "score": 0.5, "load_pct": 25.0, "power_w": 131.0, "added_w": 15.0, "idle_w": 100.0, "empty": false, "stay_h": 3.5, "avoided": null}], "over_limit": ["cn3"]}');
CREATE TABLE energy_usage (
	day INTEGER NOT NULL,
	host VARCHAR(255) NOT NULL,
	server VARCHAR(36) NOT NULL,
	project_id VARCHAR(64) NOT NULL,
	energy_kwh DOUBLE NOT NULL,
	co2_kg DOUBLE NOT NULL,
	rated_kwh DOUBLE NOT NULL,
	partial_kwh DOUBLE NOT NULL,
	PRIMARY KEY (day, host, server)
);
INSERT INTO "energy_usage" VALUES(11574,'cn1','s1','p1',1.5,0.5,1.25,1.5);
CREATE TABLE green_schema_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT green_schema_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "green_schema_version" VALUES('006');
CREATE TABLE host_reports (
	host VARCHAR(255) NOT NULL,
	report JSON NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "host_reports" VALUES('cn1','{"time_s": 1000000003.0, "cell": "cell-a", "uuid": "4c4c4544-0042-3510-8052-b4c04f4e4d31", "serial": "SN1", "guests": 2, "load": 0.25, "power_w": 131.5, "scope": "wall", "nova_version": 70}');
CREATE TABLE host_views (
	host VARCHAR(255) NOT NULL,
	"view" JSON NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "host_views" VALUES('cn1','{"state": "waking", "managed": true, "zone": "az1", "awake_because": ["it is held"], "saving_w": 92.0, "anchors": ["s1"]}');
CREATE TABLE hosts (
	host VARCHAR(255) NOT NULL,
	revision BIGINT NOT NULL,
	record JSON NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "hosts" VALUES('cn1',1,'{"phase": "waking", "since_s": 1000000005.0, "reason": "a burst", "due_s": 1000000006.0, "command_due_s": 1000000007.0, "failures": 2, "prepared": true, "vetted": true, "powered_on_s": 1000000008.0, "wake_s": 95.0, "hold_until_s": 1000000009.0, "hold_reason": "it was woken by hand", "quarantine": "it did not wake", "advised_asleep_s": 1000000010.0, "saved_kwh": 1.25, "advised_kwh": 2.5, "thermal": true}');
CREATE TABLE jobs (
	seq INTEGER NOT NULL,
	id VARCHAR(36) NOT NULL,
	revision BIGINT NOT NULL,
	submission VARCHAR(36) NOT NULL,
	project_id VARCHAR(64) NOT NULL,
	state VARCHAR(16) NOT NULL,
	deadline_s DOUBLE NOT NULL,
	ready_s DOUBLE NOT NULL,
	not_before_s DOUBLE NOT NULL,
	duration_s DOUBLE,
	flavor VARCHAR(255) NOT NULL,
	vcpus INTEGER NOT NULL,
	ram_mb INTEGER NOT NULL,
	disk_gb INTEGER NOT NULL,
	zones TEXT NOT NULL,
	job JSON NOT NULL,
	PRIMARY KEY (seq),
	UNIQUE (id)
);
INSERT INTO "jobs" VALUES(1,'j1',3,'w1','p1','ending',1000003600.0,1000000016.0,1000000017.0,600.0,'large',4,8192,40,'az1:az2','{"name": "report", "created_s": 1000000018.0, "is_task": true, "kind": "make", "request": 1, "parents": {"fetch": 1024.0}, "inputs": {"az1": 2048.0}, "on_end": "shelve", "require_status": true, "retries": 5, "failures": 2, "setbacks": 6, "reason": "it is late", "cancel": true, "launch": "launch-2", "abandoned": ["launch-1"], "hopeless": true, "sent_s": 1000000019.0, "server_id": "s2", "host": "cn2", "zone": "az2", "exit_status": 9, "outcome": "failed", "ended_s": 1000000020.0}');
CREATE TABLE moves (
	id INTEGER NOT NULL,
	revision BIGINT NOT NULL,
	started_s DOUBLE NOT NULL,
	open BOOLEAN NOT NULL,
	move JSON NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "moves" VALUES(1,1,1000000012.0,1,'{"server": "s1", "source": "cn1", "target": "cn2", "started_s": 1000000012.0, "earlier_migration": 7, "relief": true, "state": "failed", "changed_s": 1000000013.0, "migration_uuid": "m1", "cleared": ["cn2"]}');
CREATE TABLE pool_members (
	server_id VARCHAR(36) NOT NULL,
	project_id VARCHAR(64) NOT NULL,
	pool_id VARCHAR(36),
	held BOOLEAN NOT NULL,
	member JSON NOT NULL,
	PRIMARY KEY (server_id)
);
INSERT INTO "pool_members" VALUES('s3','p1','web',1,'{"request_id": "req-1", "asked_s": 1000000023.0, "returning": true, "zone": "az1", "ready_s": 1000000024.0, "not_before_s": 1000000025.0, "setbacks": 2, "problem": "it is locked"}');
CREATE TABLE pools (
	seq INTEGER NOT NULL,
	id VARCHAR(36) NOT NULL,
	revision BIGINT NOT NULL,
	project_id VARCHAR(64) NOT NULL,
	pool JSON NOT NULL,
	metrics JSON,
	status JSON,
	learned BLOB,
	PRIMARY KEY (seq),
	UNIQUE (id)
);
INSERT INTO "pools" VALUES(1,'web',1,'p1','{"name": "front", "created_s": 1000000021.0, "minimum": 0, "maximum": 1, "startup_s": 30.0, "expiry_s": 240.0, "utility": {"target_ms": 40.0, "width_ms": 5.0, "best": 100.0, "worst": -100.0}, "method": "hybrid", "service_rate_per_s": 100.0, "max_demand_per_s": 325.0, "switch_cost": 0.5, "sources": {"demand": {"driver": "file", "path": "demand", "unit": "1/min"}}}','{"demand_per_s": 20, "response_ms": 12.5, "time_s": 1000000600.0}','{"mode": "act", "members": {"web0": ["serving", ""]}, "target": 1, "reason": "the best share of the capacity", "values": [-100.0, 99.19], "demand_per_s": 20, "response_ms": 12.5}',X'504B030414000000080000002100A4B19FAA46000000880000000B00140076657273696F6E2E6E707901001000880000000000000046000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E9369A1AEA3A09E965F54529498179F5F94920A12774BCC294E058A17672416A402F91A9A3A0AB50A14012E4606080000504B030414000000080000002100C774EBE2B100000018020000070014006B65792E6E7079010010001802000000000000B1000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E136A6860A4AEA3A09E965F54529498179F5F94920A92714BCC294E058A17672416A402F91A9A3A0AB50A14002E0D0606067520CE00E24A204E02E22220CE04E214A89C0E102B00713410C3D483D4A50271311097A0A93304620328D683D29A48F2303340FA12A1F6A543CD0389C503712ED46C64734D8830B31CC9ED25507FE132CF9408B3F2A1EEC3E64F5D3C7E8D25101E3039632036C2E21600504B030414000000080000002100B2CFC17258000000A0080000090014007461626C652E6E707901001000A00800000000000058000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E9366A1AEA3A09E965F54529498179F5F94920A12774BCC294E058A17672416A402F91A86C6063A0A469A3A0AB50A64022E8651300A46C1281805A360148C02340000504B0304140000000800000021007CFCF5456E000000A00800000A0014007669736974732E6E707901001000A0080000000000006E000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E9366A1AEA3A09E965F54529498179F5F94920A12774BCC294E058A17672416A402F91A86C6063A0A469A3A0AB50A64022E063A01ABBEC7167D8F191C50F902707E70280848E29447D73F0A46C1281805A360148C02DA0100504B0304140000000800000021008C85D77E4C0000009000000008001400726174652E6E70790100100090000000000000004C000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E9366A1AEA3A09E965F54529498179F5F94920A12774BCC294E058A17672416A402F91A463A9A3A0AB50A14002E0630887480D0260E00504B0304140000000800000021003B1B01754700000088000000070014006C61672E6E707901001000880000000000000047000000000000009BEC17EA1B10C9C850C650AD9E925A9C5CA46EA5A06E9366A1AEA3A09E965F54529498179F5F94920A12774BCC294E058A17672416A402F91A863A9A3A0AB50A14002E06280000504B0102140314000000080000002100A4B19FAA46000000880000000B000000000000000000000080010000000076657273696F6E2E6E7079504B0102140314000000080000002100C774EBE2B1000000180200000700000000000000000000008001830000006B65792E6E7079504B0102140314000000080000002100B2CFC17258000000A008000009000000000000000000000080016D0100007461626C652E6E7079504B01021403140000000800000021007CFCF5456E000000A00800000A00000000000000000000008001000200007669736974732E6E7079504B01021403140000000800000021008C85D77E4C000000900000000800000000000000000000008001AA020000726174652E6E7079504B01021403140000000800000021003B1B017547000000880000000700000000000000000000008001300300006C61672E6E7079504B0506000000000600060048010000B00300000000');
INSERT INTO "pools" VALUES(2,'batch',1,'p1','{"name": "batch", "created_s": 1000000022.0, "minimum": 1, "maximum": null, "startup_s": 60.0, "expiry_s": 180.0, "utility": {"table": [-20, 8]}, "method": "model", "service_rate_per_s": null, "max_demand_per_s": null, "switch_cost": 0.0, "sources": {}}',NULL,NULL,NULL);
CREATE TABLE sample_windows (
	host VARCHAR(255) NOT NULL,
	samples BLOB NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "sample_windows" VALUES('cn1',X'000000C464CDCD41000000000000C842000000E264CDCD410000803E004003430000000065CDCD410000803F00006143');
CREATE TABLE settings (
	name VARCHAR(64) NOT NULL,
	value JSON NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('leader','"leader-token"');
INSERT INTO "settings" VALUES('plan','{"time_s": 1000000390.0, "mode": "advise", "suspended": [], "saving_w": 565.1, "moves": 2, "drains": [{"host": "h3", "relief": false, "saving_w": 342.3, "gain_kwh": 8.216, "moves": [{"server": "s3", "target": "h0"}]}, {"host": "h2", "relief": false, "saving_w": 222.8, "gain_kwh": 5.347, "moves": [{"server": "s2", "target": "h0"}]}]}');
INSERT INTO "settings" VALUES('planner','{"version": 1, "bursts": {"zone nova/MEMORY_MB": [[277777, 8192.0]], "zone nova/VCPU": [[277777, 8.0]]}, "watched_s": 420.0}');
INSERT INTO "settings" VALUES('job_desk','{"trustee": "u0", "sites": {"east": "az1"}}');
INSERT INTO "settings" VALUES('site.status.east','{"version": 1, "time_s": 1000000980.0, "check_s": 8.0, "zone": "az1", "objective": "carbon", "policy": "policies/site.onnx", "state": "normal", "why": "by solar-rule and the guards, for 2000 W with 27.5 C at the inlet and 31.0 C outside", "doubts": [], "signals": {"solar": {"value": 3000.0, "time_s": 1000000975.0, "problem": "", "unit": "W", "expiry_s": 600.0}, "inlet": {"value": 27.5, "time_s": 1000000975.0, "problem": "", "unit": "C", "expiry_s": 60.0}, "outside": {"value": 31.0, "time_s": 1000000975.0, "problem": "", "unit": "C", "expiry_s": 600.0}, "carbon": {"value": 320.0, "time_s": 1000000975.0, "problem": "", "unit": "g/kWh", "expiry_s": 7200.0}, "price": {"value": 0.08, "time_s": 1000000975.0, "problem": "", "unit": "USD/kWh", "expiry_s": 3600.0}}, "cloud": {"busy": 0.4, "awake": 0.5, "it_w": 2000}, "supply": {"solar_w": 3000.0, "it_w": 2000, "tariff": 320.0, "tariff_unit": "g/kWh"}, "targets": {"by": "solar-rule", "capacity": 0.65, "release": 0.721, "thermal_shutdown": false}, "cooling": {"mode": "act", "setting": "ac", "confirmed": null, "problem": null, "safe": "local", "limit_c": 28.0, "error_c": 0.35, "redline_c": 33.0}}');
INSERT INTO "settings" VALUES('site.memory.east','{"identity": [1, 1, "east", "carbon"], "time_s": 1000000980.0, "memory": [1.0, 0.7211538461538461, 27.5, 31.0, 0.0, 0.0, 0.0, 0.65, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.7211538461538461, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 320.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]}');
INSERT INTO "settings" VALUES('site.ac.east',1000000981);
INSERT INTO "settings" VALUES('maintenance','{"on": true, "reason": "an upgrade", "time_s": 1000000985.0}');
INSERT INTO "settings" VALUES('removal','true');
INSERT INTO "settings" VALUES('status','{"controller": "toy", "mode": "act", "time_s": 1000000480.0, "interval_s": 30.0, "sleep_suspended": ["maintenance is on"]}');
CREATE TABLE submissions (
	seq INTEGER NOT NULL,
	id VARCHAR(36) NOT NULL,
	project_id VARCHAR(64) NOT NULL,
	user_id VARCHAR(64) NOT NULL,
	name VARCHAR(255) NOT NULL,
	is_workflow BOOLEAN NOT NULL,
	created_s DOUBLE NOT NULL,
	expires_s DOUBLE NOT NULL,
	trust_id VARCHAR(64),
	requests JSON NOT NULL,
	ended_s DOUBLE,
	PRIMARY KEY (seq),
	UNIQUE (id)
);
INSERT INTO "submissions" VALUES(1,'w1','p1','u1','nightly',1,1000000014.0,1000086400.0,'trust-1','[{"server": {"flavorRef": "f1", "imageRef": "i1"}}]',1000000015.0);
CREATE TABLE usage_batches (
	host VARCHAR(255) NOT NULL,
	batch VARCHAR(32) NOT NULL,
	PRIMARY KEY (host)
);
INSERT INTO "usage_batches" VALUES('cn1','batch-1');
CREATE TABLE workers (
	scheduler VARCHAR(255) NOT NULL,
	pid INTEGER NOT NULL,
	time_s DOUBLE NOT NULL,
	worker JSON NOT NULL,
	PRIMARY KEY (scheduler, pid)
);
INSERT INTO "workers" VALUES('sched1',4242,1000000990.0,'{"started_s": 1000000026.0, "nova_version": 70, "settings": {"mode": "on", "multiplier": 100}, "policy": "0123456789ab", "policy_problem": "it is too large", "dropped": 3}');
CREATE INDEX ix_actions_time_s ON actions (time_s);
CREATE INDEX ix_actions_host ON actions (host);
CREATE INDEX ix_submissions_project_id ON submissions (project_id);
CREATE INDEX ix_submissions_ended_s ON submissions (ended_s);
CREATE INDEX ix_jobs_submission ON jobs (submission);
CREATE INDEX ix_jobs_project_id ON jobs (project_id);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_decisions_server ON decisions (server);
CREATE INDEX ix_decisions_host ON decisions (host);
CREATE INDEX ix_decisions_preferred ON decisions (preferred);
CREATE INDEX ix_energy_usage_project_id ON energy_usage (project_id);
COMMIT;
