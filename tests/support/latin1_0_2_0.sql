-- Three series of invented rows that 0.2.0 began in a LATIN1 database under bytea_output = escape.
-- This is pg_dump's output in UTF-8, without the catalog's routines.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA anonymized;
CREATE SCHEMA pganon;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pganon.release_2 (
    age text,
    age_low integer,
    age_high integer,
    diagnosis text,
    ward text,
    shift integer,
    CONSTRAINT written_by_pg_anon CHECK (true)
);
ALTER TABLE ONLY pganon.release_2 REPLICA IDENTITY FULL;
COMMENT ON CONSTRAINT written_by_pg_anon ON pganon.release_2 IS 'by_bytes';
CREATE VIEW anonymized.by_bytes AS
 SELECT release_2.age,
    release_2.age_low,
    release_2.age_high,
    release_2.diagnosis,
    release_2.ward,
    release_2.shift
   FROM pganon.release_2;
COMMENT ON VIEW anonymized.by_bytes IS 'Anonymized by pg-anon. Rows with the same generalized columns form a class of several people. Bands of different classes may overlap, and some source rows may be left out.';
COMMENT ON COLUMN anonymized.by_bytes.age IS 'Generalized age: a value, a band or group that contains it, or * for any. NULL where it is unknown. Labels can overlap, so the count for one is not the total for its range.';
COMMENT ON COLUMN anonymized.by_bytes.age_low IS 'The lowest that age can be in this row; NULL where there is no lower bound. For sorting and filtering: counts and averages by it lean low.';
COMMENT ON COLUMN anonymized.by_bytes.age_high IS 'The highest that age can be in this row; NULL where there is no upper bound. For sorting and filtering: counts and averages by it lean high.';
COMMENT ON COLUMN anonymized.by_bytes.diagnosis IS 'diagnosis, unchanged.';
COMMENT ON COLUMN anonymized.by_bytes.ward IS 'ward, unchanged.';
COMMENT ON COLUMN anonymized.by_bytes.shift IS 'shift, unchanged.';
CREATE TABLE pganon.release_1 (
    age text,
    age_low integer,
    age_high integer,
    diagnosis text,
    ward text,
    shift integer,
    CONSTRAINT written_by_pg_anon CHECK (true)
);
ALTER TABLE ONLY pganon.release_1 REPLICA IDENTITY FULL;
COMMENT ON CONSTRAINT written_by_pg_anon ON pganon.release_1 IS 'by_name';
CREATE VIEW anonymized.by_name AS
 SELECT release_1.age,
    release_1.age_low,
    release_1.age_high,
    release_1.diagnosis,
    release_1.ward,
    release_1.shift
   FROM pganon.release_1;
COMMENT ON VIEW anonymized.by_name IS 'Anonymized by pg-anon. Rows with the same generalized columns form a class of several people. Bands of different classes may overlap, and some source rows may be left out.';
COMMENT ON COLUMN anonymized.by_name.age IS 'Generalized age: a value, a band or group that contains it, or * for any. NULL where it is unknown. Labels can overlap, so the count for one is not the total for its range.';
COMMENT ON COLUMN anonymized.by_name.age_low IS 'The lowest that age can be in this row; NULL where there is no lower bound. For sorting and filtering: counts and averages by it lean low.';
COMMENT ON COLUMN anonymized.by_name.age_high IS 'The highest that age can be in this row; NULL where there is no upper bound. For sorting and filtering: counts and averages by it lean high.';
COMMENT ON COLUMN anonymized.by_name.diagnosis IS 'diagnosis, unchanged.';
COMMENT ON COLUMN anonymized.by_name.ward IS 'ward, unchanged.';
COMMENT ON COLUMN anonymized.by_name.shift IS 'shift, unchanged.';
CREATE TABLE pganon.release_3 (
    age text,
    age_low integer,
    age_high integer,
    diagnosis text,
    ward text,
    shift integer,
    CONSTRAINT written_by_pg_anon CHECK (true)
);
ALTER TABLE ONLY pganon.release_3 REPLICA IDENTITY FULL;
COMMENT ON CONSTRAINT written_by_pg_anon ON pganon.release_3 IS 'keyless';
CREATE VIEW anonymized.keyless AS
 SELECT release_3.age,
    release_3.age_low,
    release_3.age_high,
    release_3.diagnosis,
    release_3.ward,
    release_3.shift
   FROM pganon.release_3;
COMMENT ON VIEW anonymized.keyless IS 'Anonymized by pg-anon. Rows with the same generalized columns form a class of several people. Bands of different classes may overlap, and some source rows may be left out.';
COMMENT ON COLUMN anonymized.keyless.age IS 'Generalized age: a value, a band or group that contains it, or * for any. NULL where it is unknown. Labels can overlap, so the count for one is not the total for its range.';
COMMENT ON COLUMN anonymized.keyless.age_low IS 'The lowest that age can be in this row; NULL where there is no lower bound. For sorting and filtering: counts and averages by it lean low.';
COMMENT ON COLUMN anonymized.keyless.age_high IS 'The highest that age can be in this row; NULL where there is no upper bound. For sorting and filtering: counts and averages by it lean high.';
COMMENT ON COLUMN anonymized.keyless.diagnosis IS 'diagnosis, unchanged.';
COMMENT ON COLUMN anonymized.keyless.ward IS 'ward, unchanged.';
COMMENT ON COLUMN anonymized.keyless.shift IS 'shift, unchanged.';
CREATE TABLE pganon.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE pganon.event (
    id bigint NOT NULL,
    release bigint NOT NULL,
    action text NOT NULL,
    happened_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    done_by text DEFAULT SESSION_USER NOT NULL,
    detail text,
    CONSTRAINT event_action_is_known CHECK ((action = ANY (ARRAY['withdraw'::text, 'export'::text])))
);
COMMENT ON TABLE pganon.event IS 'Withdrawals and exports';
ALTER TABLE pganon.event ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pganon.event_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pganon.hierarchy (
    name text NOT NULL,
    kind text DEFAULT 'tree'::text NOT NULL,
    rule jsonb DEFAULT '{}'::jsonb NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT hierarchy_kind_is_known CHECK ((kind = ANY (ARRAY['tree'::text, 'bands'::text, 'dates'::text, 'prefixes'::text]))),
    CONSTRAINT hierarchy_name_is_not_empty CHECK ((name <> ''::text)),
    CONSTRAINT hierarchy_rule_fits_kind CHECK (((jsonb_typeof(rule) = 'object'::text) AND
CASE kind
    WHEN 'tree'::text THEN ((rule - 'other'::text) = '{}'::jsonb)
    WHEN 'bands'::text THEN ((rule ?| '{widths,edges}'::text[]) AND ((rule - '{widths,edges}'::text[]) = '{}'::jsonb))
    WHEN 'dates'::text THEN ((rule ? 'units'::text) AND ((rule - 'units'::text) = '{}'::jsonb))
    ELSE ((rule ? 'lengths'::text) AND ((rule - '{lengths,digits}'::text[]) = '{}'::jsonb))
END))
);
COMMENT ON TABLE pganon.hierarchy IS 'A listed tree, whose nodes are in hierarchy_node, or a rule';
CREATE TABLE pganon.hierarchy_node (
    hierarchy text NOT NULL,
    id integer NOT NULL,
    parent integer,
    label text NOT NULL,
    is_value boolean DEFAULT true NOT NULL
);
COMMENT ON TABLE pganon.hierarchy_node IS 'A node with no parent lies directly under *. Source values match the nodes that have is_value';
ALTER TABLE pganon.hierarchy_node ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pganon.hierarchy_node_id_seq
    START WITH 100000000
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pganon.ledger_class (
    release bigint NOT NULL,
    class integer NOT NULL,
    size integer NOT NULL,
    labels text[] NOT NULL COLLATE pg_catalog."C",
    lows text[] NOT NULL COLLATE pg_catalog."C",
    highs text[] NOT NULL COLLATE pg_catalog."C"
);
COMMENT ON TABLE pganon.ledger_class IS 'Private: each class''s size, and its label and bounds in each quasi-identifier';
CREATE TABLE pganon.ledger_label (
    release bigint NOT NULL,
    id integer NOT NULL,
    "position" integer NOT NULL,
    label text NOT NULL COLLATE pg_catalog."C",
    leaves text[] NOT NULL COLLATE pg_catalog."C"
);
COMMENT ON TABLE pganon.ledger_label IS 'Private: the values that each label from a tree stands for';
CREATE TABLE pganon.ledger_people (
    release bigint NOT NULL,
    class integer NOT NULL,
    people bigint[] NOT NULL
);
COMMENT ON TABLE pganon.ledger_people IS 'Private: who is in each class, where k counts people';
CREATE TABLE pganon.ledger_rows (
    release bigint NOT NULL,
    chunk integer NOT NULL,
    keys bigint[] NOT NULL,
    classes integer[] NOT NULL,
    cohorts integer[] NOT NULL,
    shown boolean[] NOT NULL,
    origins integer[] NOT NULL,
    states smallint[] NOT NULL,
    marks integer[] NOT NULL
);
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN keys SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN classes SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN cohorts SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN shown SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN origins SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN states SET STORAGE EXTERNAL;
ALTER TABLE ONLY pganon.ledger_rows ALTER COLUMN marks SET STORAGE EXTERNAL;
COMMENT ON TABLE pganon.ledger_rows IS 'Private: each source row''s class, as parallel arrays in chunks';
CREATE TABLE pganon.policy (
    name text NOT NULL,
    source_table text,
    query text,
    key text[] DEFAULT '{}'::text[] NOT NULL,
    k integer NOT NULL,
    l integer,
    t double precision,
    diversity text,
    c double precision,
    method text DEFAULT 'kam-rct'::text NOT NULL,
    effort text DEFAULT 'normal'::text NOT NULL,
    delta double precision,
    seed integer DEFAULT 0 NOT NULL,
    max_suppression double precision DEFAULT 0.01 NOT NULL,
    max_gone double precision DEFAULT 0.35 NOT NULL,
    release_schema text DEFAULT 'anonymized'::text NOT NULL,
    form text DEFAULT 'view'::text NOT NULL,
    readers text[] DEFAULT '{}'::text[] NOT NULL,
    approved boolean DEFAULT false NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    spare integer DEFAULT 0 NOT NULL,
    CONSTRAINT policy_c_is_positive CHECK (((c > (0)::double precision) AND (c <= ('1000000000000'::numeric)::double precision))),
    CONSTRAINT policy_delta_and_seed_are_not_negative CHECK (((delta >= (0)::double precision) AND (seed >= 0))),
    CONSTRAINT policy_diversity_is_known CHECK ((diversity = ANY (ARRAY['distinct'::text, 'entropy'::text, 'recursive'::text, 'frequency'::text]))),
    CONSTRAINT policy_effort_is_known CHECK ((effort = ANY (ARRAY['paper'::text, 'normal'::text, 'max'::text]))),
    CONSTRAINT policy_form_is_known CHECK ((form = ANY (ARRAY['view'::text, 'table'::text]))),
    CONSTRAINT policy_has_one_source CHECK ((num_nonnulls(source_table, query) = 1)),
    CONSTRAINT policy_k_is_at_least_2 CHECK ((k >= 2)),
    CONSTRAINT policy_l_is_at_least_1 CHECK ((l >= 1)),
    CONSTRAINT policy_limits_are_shares CHECK ((((max_suppression >= (0)::double precision) AND (max_suppression <= (1)::double precision)) AND ((max_gone >= (0)::double precision) AND (max_gone <= (1)::double precision)))),
    CONSTRAINT policy_method_is_known CHECK ((method = ANY (ARRAY['kam-rct'::text, 'full-domain'::text, 'weighted-buckets'::text, 'personalized-buckets'::text]))),
    CONSTRAINT policy_names_fit CHECK ((((octet_length(name) >= 1) AND (octet_length(name) <= 63)) AND ((octet_length(release_schema) >= 1) AND (octet_length(release_schema) <= 63)))),
    CONSTRAINT policy_schema_is_not_the_catalog CHECK ((release_schema <> 'pganon'::text)),
    CONSTRAINT policy_spare_is_not_negative CHECK ((spare >= 0)),
    CONSTRAINT policy_t_is_a_share CHECK (((t >= (0)::double precision) AND (t <= (1)::double precision)))
);
COMMENT ON TABLE pganon.policy IS 'What to release from one table or query. Only an approved policy reaches readers';
CREATE TABLE pganon.policy_column (
    policy text NOT NULL,
    name text NOT NULL,
    "position" bigint NOT NULL,
    role text NOT NULL,
    hierarchy text,
    step text,
    top text,
    bottom text,
    level integer,
    min_level integer,
    max_level integer,
    weight double precision,
    missing text[],
    l integer,
    t double precision,
    diversity text,
    c double precision,
    distance text,
    bands jsonb,
    value_weights jsonb,
    note text,
    CONSTRAINT policy_column_bands_are_known CHECK (((jsonb_typeof(bands) = ANY (ARRAY['number'::text, 'array'::text])) OR (bands = '"exact"'::jsonb))),
    CONSTRAINT policy_column_c_is_positive CHECK (((c > (0)::double precision) AND (c <= ('1000000000000'::numeric)::double precision))),
    CONSTRAINT policy_column_distance_is_known CHECK ((distance = ANY (ARRAY['equal'::text, 'ordered'::text]))),
    CONSTRAINT policy_column_diversity_is_known CHECK ((diversity = ANY (ARRAY['distinct'::text, 'entropy'::text, 'recursive'::text, 'frequency'::text]))),
    CONSTRAINT policy_column_l_is_at_least_1 CHECK ((l >= 1)),
    CONSTRAINT policy_column_level_or_bounds CHECK (((level IS NULL) OR (num_nonnulls(min_level, max_level) = 0))),
    CONSTRAINT policy_column_levels_are_in_order CHECK (((LEAST(level, min_level, max_level) >= 0) AND (min_level <= max_level))),
    CONSTRAINT policy_column_quasi_settings CHECK (((role = 'quasi'::text) OR (num_nonnulls(hierarchy, step, top, bottom, level, min_level, max_level) = 0))),
    CONSTRAINT policy_column_role_is_known CHECK ((role = ANY (ARRAY['quasi'::text, 'sensitive'::text, 'keep'::text, 'person'::text]))),
    CONSTRAINT policy_column_sensitive_settings CHECK (((role = 'sensitive'::text) OR (num_nonnulls(l, t, diversity, c, distance, bands, value_weights) = 0))),
    CONSTRAINT policy_column_step_is_known CHECK ((step ~ '^(exact|hour|day|month|quarter|year|decade|(?=[0.]*[1-9])[0-9.]+(e[-+]?\d+)?)$'::text)),
    CONSTRAINT policy_column_step_or_hierarchy CHECK (((step IS NULL) OR (hierarchy IS NULL))),
    CONSTRAINT policy_column_t_is_a_share CHECK (((t >= (0)::double precision) AND (t <= (1)::double precision))),
    CONSTRAINT policy_column_weight_is_positive CHECK (((weight IS NULL) OR ((weight > (0)::double precision) AND (weight <= ('1000000000000'::numeric)::double precision) AND (role = ANY (ARRAY['quasi'::text, 'sensitive'::text])))))
);
COMMENT ON TABLE pganon.policy_column IS 'A column that is not listed here is never released';
ALTER TABLE pganon.policy_column ALTER COLUMN "position" ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pganon.policy_column_position_seq
    START WITH 10000
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pganon.publication (
    name text NOT NULL,
    release bigint NOT NULL,
    relation text NOT NULL,
    storage text NOT NULL,
    sources text[] NOT NULL,
    withdrawn boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE pganon.publication IS 'What readers have now. Objects are kept by name, which survives dump and restore';
CREATE TABLE pganon.release (
    id bigint NOT NULL,
    name text NOT NULL,
    published_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    published_by text DEFAULT SESSION_USER NOT NULL,
    number integer,
    fresh boolean NOT NULL,
    policy_name text NOT NULL,
    policy_version integer NOT NULL,
    policy text NOT NULL,
    hierarchy_versions jsonb NOT NULL,
    requirement jsonb NOT NULL,
    figures jsonb DEFAULT '{}'::jsonb NOT NULL
);
COMMENT ON TABLE pganon.release IS 'The release log';
COMMENT ON COLUMN pganon.release.number IS 'Its place in its series; NULL for a preview';
ALTER TABLE pganon.release ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pganon.release_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pganon.request (
    id bigint NOT NULL,
    policy text NOT NULL,
    requested_by text DEFAULT SESSION_USER NOT NULL,
    requested_at timestamp with time zone DEFAULT now() NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    finished_at timestamp with time zone,
    release bigint,
    error text,
    CONSTRAINT request_state_is_known CHECK ((state = ANY (ARRAY['queued'::text, 'running'::text, 'done'::text, 'failed'::text])))
);
COMMENT ON TABLE pganon.request IS 'The queue that pg-anon worker serves';
ALTER TABLE pganon.request ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME pganon.request_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pganon.requester (
    policy text NOT NULL,
    role text NOT NULL
);
COMMENT ON TABLE pganon.requester IS 'Who may request which release';
CREATE TABLE pganon.series (
    name text NOT NULL,
    first bigint NOT NULL,
    previous bigint,
    latest bigint NOT NULL,
    signature jsonb NOT NULL,
    settings jsonb NOT NULL,
    fingerprint text NOT NULL,
    sources text[] NOT NULL,
    renamed_sources regclass[] NOT NULL
);
COMMENT ON TABLE pganon.series IS 'Releases that continue one another';
CREATE TABLE public.by_bytes (
    id bytea NOT NULL,
    age integer,
    diagnosis text,
    ward text,
    shift integer
);
CREATE TABLE public.by_name (
    id text NOT NULL,
    age integer,
    diagnosis text,
    ward text,
    shift integer
);
CREATE TABLE public.keyless (
    age integer,
    diagnosis text,
    ward text,
    shift integer
);
COPY pganon.alembic_version (version_num) FROM stdin;
0002
\.
COPY pganon.event (id, release, action, happened_at, done_by, detail) FROM stdin;
\.
COPY pganon.hierarchy (name, kind, rule, version, changed_at) FROM stdin;
\.
COPY pganon.hierarchy_node (hierarchy, id, parent, label, is_value) FROM stdin;
\.
COPY pganon.ledger_class (release, class, size, labels, lows, highs) FROM stdin;
1	0	4	{21-36}	{21}	{36}
1	1	4	{25-28}	{25}	{28}
1	2	4	{29-32}	{29}	{32}
1	3	4	{38-41}	{38}	{41}
1	4	4	{42-45}	{42}	{45}
1	5	4	{47-51}	{47}	{51}
1	6	4	{52-69}	{52}	{69}
1	7	4	{54-57}	{54}	{57}
1	8	4	{58-63}	{58}	{63}
1	9	4	{64-67}	{64}	{67}
2	0	4	{21-36}	{21}	{36}
2	1	4	{25-28}	{25}	{28}
2	2	4	{29-32}	{29}	{32}
2	3	4	{38-41}	{38}	{41}
2	4	4	{42-45}	{42}	{45}
2	5	4	{47-51}	{47}	{51}
2	6	4	{52-69}	{52}	{69}
2	7	4	{54-57}	{54}	{57}
2	8	4	{58-63}	{58}	{63}
2	9	4	{64-67}	{64}	{67}
3	0	4	{21-36}	{21}	{36}
3	1	4	{25-28}	{25}	{28}
3	2	4	{29-32}	{29}	{32}
3	3	4	{38-41}	{38}	{41}
3	4	4	{42-45}	{42}	{45}
3	5	4	{47-51}	{47}	{51}
3	6	4	{52-69}	{52}	{69}
3	7	4	{54-57}	{54}	{57}
3	8	4	{58-63}	{58}	{63}
3	9	4	{64-67}	{64}	{67}
\.
COPY pganon.ledger_label (release, id, "position", label, leaves) FROM stdin;
\.
COPY pganon.ledger_people (release, class, people) FROM stdin;
\.
COPY pganon.ledger_rows (release, chunk, keys, classes, cohorts, shown, origins, states, marks) FROM stdin;
1	0	{-9002695850558386556,-8951433998515884346,-8761868466886064832,-8249706658764964044,-7575554862945262010,-7218004433368022529,-5768570192707723865,-5715726860130684625,-4873780232455993992,-4753407493530946745,-4727729594134913283,-3918333667631392556,-3590542591397250777,-3379771871382789601,-3098734709605318926,-2596083223029978711,-1901506426275364539,-1180392333116108084,-1066055030125510617,-67759011136436196,94020910781815619,552704034315167627,1951569233847277276,2572993277420474965,2773060075931259423,3673983985906938384,3991407467296120636,4010881928349032310,4324528290192743431,4631652011370826227,4837357476040995557,5481803037360419145,5717168876624777123,6719662039222336280,7339507234620197530,7914950157004953967,8660324728323788009,8662330913657013044,8913963482142293667,9087813405127969596}	{4,2,0,4,0,3,7,2,8,9,2,7,5,9,0,3,6,2,5,1,8,9,8,6,1,7,6,9,3,8,0,1,5,3,5,4,1,6,4,7}	{4,2,0,4,0,3,7,2,8,9,2,7,5,9,0,3,6,2,5,1,8,9,8,6,1,7,6,9,3,8,0,1,5,3,5,4,1,6,4,7}	{t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t}	{4,2,0,4,0,3,7,2,8,9,2,7,5,9,0,3,6,2,5,1,8,9,8,6,1,7,6,9,3,8,0,1,5,3,5,4,1,6,4,7}	{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}	{1090550533,887995173,887995173,887995173,1090550533,887995173,1090550533,718912841,887995173,887995173,718912841,887995173,887995173,1090550533,718912841,718912841,887995173,1090550533,718912841,1090550533,887995173,718912841,1090550533,718912841,887995173,718912841,1090550533,718912841,718912841,1090550533,718912841,887995173,887995173,887995173,1090550533,718912841,718912841,1090550533,887995173,718912841}
2	0	{-9080358996570824412,-8797850033596129898,-8659096275025476482,-8071874924711836047,-7753896651600887020,-7398729162390416819,-7200780184565476299,-6549012476098593565,-6434836301057773252,-6105081516148371857,-5314951220894248720,-4794077655791449865,-4396360522101151044,-1462234399273779973,-1098333930359361462,-605611339960021327,-465747170485850024,385312344038006578,412546793529364281,634036355668879553,836895054348125775,1171254424106342690,1688730269330831931,1818713548894427772,2347529408414362115,2367795550480441822,2433419866519465776,3797009103358933129,4462837211839387566,5022797032137893752,5707293312272374888,6001394210433606684,6536674841528578880,6775673655807760341,6882404471892967874,7112838783964749472,7210517138402873314,7431799399795641189,7594532038829873364,7867426851919481916}	{2,5,1,6,4,7,4,1,0,8,8,3,7,9,8,8,7,0,7,1,3,2,9,5,4,6,0,3,6,6,2,5,9,3,1,2,9,4,0,5}	{2,5,1,6,4,7,4,1,0,8,8,3,7,9,8,8,7,0,7,1,3,2,9,5,4,6,0,3,6,6,2,5,9,3,1,2,9,4,0,5}	{t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t}	{2,5,1,6,4,7,4,1,0,8,8,3,7,9,8,8,7,0,7,1,3,2,9,5,4,6,0,3,6,6,2,5,9,3,1,2,9,4,0,5}	{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}	{887995173,887995173,718912841,718912841,887995173,718912841,887995173,1090550533,1090550533,1090550533,887995173,718912841,1090550533,887995173,1090550533,887995173,887995173,718912841,718912841,887995173,887995173,718912841,718912841,718912841,718912841,887995173,718912841,718912841,1090550533,1090550533,1090550533,1090550533,718912841,887995173,887995173,718912841,1090550533,1090550533,887995173,887995173}
3	0	{0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39}	{9,5,1,8,6,6,8,3,2,4,2,9,1,7,1,6,8,3,4,5,3,7,2,8,7,1,3,2,0,5,0,0,4,9,5,4,9,0,7,6}	{9,5,1,8,6,6,8,3,2,4,2,9,1,7,1,6,8,3,4,5,3,7,2,8,7,1,3,2,0,5,0,0,4,9,5,4,9,0,7,6}	{t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t,t}	{9,5,1,8,6,6,8,3,2,4,2,9,1,7,1,6,8,3,4,5,3,7,2,8,7,1,3,2,0,5,0,0,4,9,5,4,9,0,7,6}	{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0}	{1090550533,887995173,1090550533,887995173,1090550533,718912841,887995173,718912841,887995173,1090550533,1090550533,887995173,887995173,718912841,887995173,1090550533,1090550533,887995173,887995173,887995173,718912841,718912841,718912841,1090550533,887995173,718912841,887995173,718912841,887995173,718912841,1090550533,718912841,718912841,718912841,1090550533,887995173,718912841,718912841,1090550533,887995173}
\.
COPY pganon.policy (name, source_table, query, key, k, l, t, diversity, c, method, effort, delta, seed, max_suppression, max_gone, release_schema, form, readers, approved, version, changed_at, spare) FROM stdin;
by_name	public.by_name	\N	{}	4	\N	\N	\N	\N	kam-rct	normal	\N	0	0.01	0.35	anonymized	view	{}	t	1	2027-01-02 15:11:18.027096+00	0
by_bytes	public.by_bytes	\N	{}	4	\N	\N	\N	\N	kam-rct	normal	\N	0	0.01	0.35	anonymized	view	{}	t	1	2027-01-02 15:11:19.765666+00	0
keyless	public.keyless	\N	{}	4	\N	\N	\N	\N	kam-rct	normal	\N	0	0.01	0.35	anonymized	view	{}	t	1	2027-01-02 15:11:19.947711+00	0
\.
COPY pganon.policy_column (policy, name, "position", role, hierarchy, step, top, bottom, level, min_level, max_level, weight, missing, l, t, diversity, c, distance, bands, value_weights, note) FROM stdin;
by_name	age	1	quasi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_name	diagnosis	2	sensitive	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_name	ward	3	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_name	shift	4	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_bytes	age	1	quasi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_bytes	diagnosis	2	sensitive	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_bytes	ward	3	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
by_bytes	shift	4	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
keyless	age	1	quasi	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
keyless	diagnosis	2	sensitive	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
keyless	ward	3	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
keyless	shift	4	keep	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
\.
COPY pganon.publication (name, release, relation, storage, sources, withdrawn) FROM stdin;
by_name	1	anonymized.by_name	pganon.release_1	{public.by_name}	f
by_bytes	2	anonymized.by_bytes	pganon.release_2	{public.by_bytes}	f
keyless	3	anonymized.keyless	pganon.release_3	{public.keyless}	f
\.
COPY pganon.release (id, name, published_at, published_by, number, fresh, policy_name, policy_version, policy, hierarchy_versions, requirement, figures) FROM stdin;
1	by_name	2027-01-02 15:11:19.67705+00	publisher	1	f	by_name	1	name = "by_name"\ntable = "public.by_name"\nk = 4\n\n[columns]\nage       = { role = "quasi" }\ndiagnosis = { role = "sensitive" }\nward      = { role = "keep" }\nshift     = { role = "keep" }\n	{}	{"k": 4, "quasi": ["age", "age_low", "age_high"], "person": null, "columns": ["age", "age_low", "age_high", "diagnosis", "ward", "shift"], "labelled": ["age"], "sensitive": [{"c": 3.0, "l": 2, "t": null, "edges": null, "column": "diagnosis", "missing": [], "ordered": false, "diversity": "distinct"}]}	{"k": 4, "l": 2, "t": null, "loss": 0.1229166666666666, "checks": [{"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "columns are the policy's", "column_name": null}, {"detail": "10 classes", "passed": true, "achieved": 4.0, "required": 4.0, "check_name": "k-anonymity", "column_name": null}, {"detail": null, "passed": true, "achieved": 2.0, "required": 2.0, "check_name": "distinct l-diversity", "column_name": "diagnosis"}, {"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "classes are as written", "column_name": null}], "effort": "normal", "method": "kam-rct", "classes": 10, "details": {}, "rows_new": 40, "rows_gone": 0, "loss_drift": 0.0, "rows_carried": 0, "rows_waiting": 0, "loss_by_column": {"age": 0.1229166666666666}, "rows_held_back": 0, "rows_published": 40, "rows_suppressed": 0}
2	by_bytes	2027-01-02 15:11:19.877366+00	publisher	1	f	by_bytes	1	name = "by_bytes"\ntable = "public.by_bytes"\nk = 4\n\n[columns]\nage       = { role = "quasi" }\ndiagnosis = { role = "sensitive" }\nward      = { role = "keep" }\nshift     = { role = "keep" }\n	{}	{"k": 4, "quasi": ["age", "age_low", "age_high"], "person": null, "columns": ["age", "age_low", "age_high", "diagnosis", "ward", "shift"], "labelled": ["age"], "sensitive": [{"c": 3.0, "l": 2, "t": null, "edges": null, "column": "diagnosis", "missing": [], "ordered": false, "diversity": "distinct"}]}	{"k": 4, "l": 2, "t": null, "loss": 0.1229166666666666, "checks": [{"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "columns are the policy's", "column_name": null}, {"detail": "10 classes", "passed": true, "achieved": 4.0, "required": 4.0, "check_name": "k-anonymity", "column_name": null}, {"detail": null, "passed": true, "achieved": 2.0, "required": 2.0, "check_name": "distinct l-diversity", "column_name": "diagnosis"}, {"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "classes are as written", "column_name": null}], "effort": "normal", "method": "kam-rct", "classes": 10, "details": {}, "rows_new": 40, "rows_gone": 0, "loss_drift": 0.0, "rows_carried": 0, "rows_waiting": 0, "loss_by_column": {"age": 0.1229166666666666}, "rows_held_back": 0, "rows_published": 40, "rows_suppressed": 0}
3	keyless	2027-01-02 15:11:20.083556+00	publisher	1	f	keyless	1	name = "keyless"\ntable = "public.keyless"\nk = 4\n\n[columns]\nage       = { role = "quasi" }\ndiagnosis = { role = "sensitive" }\nward      = { role = "keep" }\nshift     = { role = "keep" }\n	{}	{"k": 4, "quasi": ["age", "age_low", "age_high"], "person": null, "columns": ["age", "age_low", "age_high", "diagnosis", "ward", "shift"], "labelled": ["age"], "sensitive": [{"c": 3.0, "l": 2, "t": null, "edges": null, "column": "diagnosis", "missing": [], "ordered": false, "diversity": "distinct"}]}	{"k": 4, "l": 2, "t": null, "loss": 0.1229166666666666, "checks": [{"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "columns are the policy's", "column_name": null}, {"detail": "10 classes", "passed": true, "achieved": 4.0, "required": 4.0, "check_name": "k-anonymity", "column_name": null}, {"detail": null, "passed": true, "achieved": 2.0, "required": 2.0, "check_name": "distinct l-diversity", "column_name": "diagnosis"}, {"detail": null, "passed": true, "achieved": null, "required": null, "check_name": "classes are as written", "column_name": null}], "effort": "normal", "method": "kam-rct", "classes": 10, "details": {}, "rows_new": 40, "rows_gone": 0, "loss_drift": 0.0, "rows_carried": 0, "rows_waiting": 0, "loss_by_column": {"age": 0.1229166666666666}, "rows_held_back": 0, "rows_published": 40, "rows_suppressed": 0}
\.
COPY pganon.release_1 (age, age_low, age_high, diagnosis, ward, shift) FROM stdin;
21-36	21	36	flu	Süd	0
21-36	21	36	gout	Nord	1
21-36	21	36	gout	Süd	1
21-36	21	36	Ödem	Nord	0
25-28	25	28	flu	Nord	1
25-28	25	28	flu	Süd	1
25-28	25	28	gout	Süd	0
25-28	25	28	Ödem	Nord	0
29-32	29	32	flu	Nord	0
29-32	29	32	gout	Süd	0
29-32	29	32	gout	Süd	1
29-32	29	32	Ödem	Nord	1
38-41	38	41	flu	Nord	1
38-41	38	41	flu	Süd	1
38-41	38	41	gout	Süd	0
38-41	38	41	gout	Süd	0
42-45	42	45	flu	Nord	0
42-45	42	45	flu	Süd	0
42-45	42	45	gout	Nord	1
42-45	42	45	Ödem	Nord	1
47-51	47	51	flu	Nord	1
47-51	47	51	flu	Süd	1
47-51	47	51	gout	Süd	1
47-51	47	51	Ödem	Süd	0
52-69	52	69	flu	Süd	0
52-69	52	69	gout	Nord	0
52-69	52	69	Ödem	Nord	1
52-69	52	69	Ödem	Nord	1
54-57	54	57	flu	Nord	0
54-57	54	57	gout	Süd	0
54-57	54	57	gout	Süd	1
54-57	54	57	Ödem	Nord	1
58-63	58	63	flu	Nord	1
58-63	58	63	flu	Süd	0
58-63	58	63	Ödem	Nord	0
58-63	58	63	Ödem	Süd	0
64-67	64	67	flu	Nord	1
64-67	64	67	gout	Nord	0
64-67	64	67	gout	Süd	0
64-67	64	67	Ödem	Süd	1
\.
COPY pganon.release_2 (age, age_low, age_high, diagnosis, ward, shift) FROM stdin;
21-36	21	36	flu	Süd	0
21-36	21	36	gout	Nord	1
21-36	21	36	gout	Süd	1
21-36	21	36	Ödem	Nord	0
25-28	25	28	flu	Nord	1
25-28	25	28	flu	Süd	1
25-28	25	28	gout	Süd	0
25-28	25	28	Ödem	Nord	0
29-32	29	32	flu	Nord	0
29-32	29	32	gout	Süd	0
29-32	29	32	gout	Süd	1
29-32	29	32	Ödem	Nord	1
38-41	38	41	flu	Nord	1
38-41	38	41	flu	Süd	1
38-41	38	41	gout	Süd	0
38-41	38	41	gout	Süd	0
42-45	42	45	flu	Nord	0
42-45	42	45	flu	Süd	0
42-45	42	45	gout	Nord	1
42-45	42	45	Ödem	Nord	1
47-51	47	51	flu	Nord	1
47-51	47	51	flu	Süd	1
47-51	47	51	gout	Süd	1
47-51	47	51	Ödem	Süd	0
52-69	52	69	flu	Süd	0
52-69	52	69	gout	Nord	0
52-69	52	69	Ödem	Nord	1
52-69	52	69	Ödem	Nord	1
54-57	54	57	flu	Nord	0
54-57	54	57	gout	Süd	0
54-57	54	57	gout	Süd	1
54-57	54	57	Ödem	Nord	1
58-63	58	63	flu	Nord	1
58-63	58	63	flu	Süd	0
58-63	58	63	Ödem	Nord	0
58-63	58	63	Ödem	Süd	0
64-67	64	67	flu	Nord	1
64-67	64	67	gout	Nord	0
64-67	64	67	gout	Süd	0
64-67	64	67	Ödem	Süd	1
\.
COPY pganon.release_3 (age, age_low, age_high, diagnosis, ward, shift) FROM stdin;
21-36	21	36	flu	Süd	0
21-36	21	36	gout	Nord	1
21-36	21	36	gout	Süd	1
21-36	21	36	Ödem	Nord	0
25-28	25	28	flu	Nord	1
25-28	25	28	flu	Süd	1
25-28	25	28	gout	Süd	0
25-28	25	28	Ödem	Nord	0
29-32	29	32	flu	Nord	0
29-32	29	32	gout	Süd	0
29-32	29	32	gout	Süd	1
29-32	29	32	Ödem	Nord	1
38-41	38	41	flu	Nord	1
38-41	38	41	flu	Süd	1
38-41	38	41	gout	Süd	0
38-41	38	41	gout	Süd	0
42-45	42	45	flu	Nord	0
42-45	42	45	flu	Süd	0
42-45	42	45	gout	Nord	1
42-45	42	45	Ödem	Nord	1
47-51	47	51	flu	Nord	1
47-51	47	51	flu	Süd	1
47-51	47	51	gout	Süd	1
47-51	47	51	Ödem	Süd	0
52-69	52	69	flu	Süd	0
52-69	52	69	gout	Nord	0
52-69	52	69	Ödem	Nord	1
52-69	52	69	Ödem	Nord	1
54-57	54	57	flu	Nord	0
54-57	54	57	gout	Süd	0
54-57	54	57	gout	Süd	1
54-57	54	57	Ödem	Nord	1
58-63	58	63	flu	Nord	1
58-63	58	63	flu	Süd	0
58-63	58	63	Ödem	Nord	0
58-63	58	63	Ödem	Süd	0
64-67	64	67	flu	Nord	1
64-67	64	67	gout	Nord	0
64-67	64	67	gout	Süd	0
64-67	64	67	Ödem	Süd	1
\.
COPY pganon.request (id, policy, requested_by, requested_at, state, attempts, finished_at, release, error) FROM stdin;
\.
COPY pganon.requester (policy, role) FROM stdin;
\.
COPY pganon.series (name, first, previous, latest, signature, settings, fingerprint, sources, renamed_sources) FROM stdin;
by_name	1	\N	1	{"key": "id (text)", "method": "kam-rct", "columns": {"age": "quasi integer", "ward": "keep", "shift": "keep", "diagnosis": "sensitive"}}	{"steps": {"age": "1"}, "l_since": {"diagnosis": [[0, 2]]}}	22b157802e0d10b5259dcba2c94e1647ae5c46c4d6f78adeebe2a75585624cf5	{public.by_name}	{public.by_name}
by_bytes	2	\N	2	{"key": "id (other)", "method": "kam-rct", "columns": {"age": "quasi integer", "ward": "keep", "shift": "keep", "diagnosis": "sensitive"}}	{"steps": {"age": "1"}, "l_since": {"diagnosis": [[0, 2]]}}	8e937405d93fcc0744afb0b16d580563054d0bfe9b8d20efa2096bcdecda6195	{public.by_bytes}	{public.by_bytes}
keyless	3	\N	3	{"key": "none", "method": "kam-rct", "columns": {"age": "quasi integer", "ward": "keep", "shift": "keep", "diagnosis": "sensitive"}}	{"steps": {"age": "1"}, "l_since": {"diagnosis": [[0, 2]]}}	d86c58f0d23beb6b7a6b762657249b8d2ee80f1158d293f402cf130632c30bb2	{public.keyless}	{public.keyless}
\.
COPY public.by_bytes (id, age, diagnosis, ward, shift) FROM stdin;
\\000\\017BC	57	gout	Süd	1
\\000\\036\\204\\206	44	flu	Süd	0
\\000-\\306\\311	31	gout	Süd	1
\\000=\\011\\014	68	flu	Süd	0
\\000LKO	55	Ödem	Nord	1
\\000[\\215\\222	42	flu	Nord	0
\\000j\\317\\325	29	Ödem	Nord	1
\\000z\\022\\030	66	gout	Nord	0
\\000\\211T[	53	Ödem	Nord	1
\\000\\230\\226\\236	40	gout	Süd	0
\\000\\247\\330\\341	27	flu	Süd	1
\\000\\267\\033$	64	gout	Süd	0
\\000\\306]g	51	flu	Süd	1
\\000\\325\\237\\252	38	gout	Süd	0
\\000\\344\\341\\355	25	flu	Nord	1
\\000\\364$0	62	Ödem	Nord	0
\\001\\003fs	49	flu	Nord	1
\\001\\022\\250\\266	36	Ödem	Nord	0
\\001!\\352\\371	23	gout	Nord	1
\\0011-<	60	Ödem	Süd	0
\\001@o\\177	47	gout	Süd	1
\\001O\\261\\302	34	flu	Süd	0
\\001^\\364\\005	21	gout	Süd	1
\\001n6H	58	flu	Süd	0
\\001}x\\213	45	gout	Nord	1
\\001\\214\\272\\316	32	flu	Nord	0
\\001\\233\\375\\021	69	Ödem	Nord	1
\\001\\253?T	56	flu	Nord	0
\\001\\272\\201\\227	43	Ödem	Nord	1
\\001\\311\\303\\332	30	gout	Süd	0
\\001\\331\\006\\035	67	Ödem	Süd	1
\\001\\350H`	54	gout	Süd	0
\\001\\367\\212\\243	41	flu	Süd	1
\\002\\006\\314\\346	28	gout	Süd	0
\\002\\026\\017)	65	flu	Nord	1
\\002%Ql	52	gout	Nord	0
\\0024\\223\\257	39	flu	Nord	1
\\002C\\325\\362	26	Ödem	Nord	0
\\002S\\0305	63	flu	Nord	1
\\002bZx	50	Ödem	Süd	0
\.
COPY public.by_name (id, age, diagnosis, ward, shift) FROM stdin;
Smith1	57	gout	Süd	1
Søren2	44	flu	Süd	0
Müller3	31	gout	Süd	1
Smith4	68	flu	Süd	0
Søren5	55	Ödem	Nord	1
Müller6	42	flu	Nord	0
Smith7	29	Ödem	Nord	1
Søren8	66	gout	Nord	0
Müller9	53	Ödem	Nord	1
Smith10	40	gout	Süd	0
Søren11	27	flu	Süd	1
Müller12	64	gout	Süd	0
Smith13	51	flu	Süd	1
Søren14	38	gout	Süd	0
Müller15	25	flu	Nord	1
Smith16	62	Ödem	Nord	0
Søren17	49	flu	Nord	1
Müller18	36	Ödem	Nord	0
Smith19	23	gout	Nord	1
Søren20	60	Ödem	Süd	0
Müller21	47	gout	Süd	1
Smith22	34	flu	Süd	0
Søren23	21	gout	Süd	1
Müller24	58	flu	Süd	0
Smith25	45	gout	Nord	1
Søren26	32	flu	Nord	0
Müller27	69	Ödem	Nord	1
Smith28	56	flu	Nord	0
Søren29	43	Ödem	Nord	1
Müller30	30	gout	Süd	0
Smith31	67	Ödem	Süd	1
Søren32	54	gout	Süd	0
Müller33	41	flu	Süd	1
Smith34	28	gout	Süd	0
Søren35	65	flu	Nord	1
Müller36	52	gout	Nord	0
Smith37	39	flu	Nord	1
Søren38	26	Ödem	Nord	0
Müller39	63	flu	Nord	1
Smith40	50	Ödem	Süd	0
\.
COPY public.keyless (age, diagnosis, ward, shift) FROM stdin;
57	gout	Süd	1
44	flu	Süd	0
31	gout	Süd	1
68	flu	Süd	0
55	Ödem	Nord	1
42	flu	Nord	0
29	Ödem	Nord	1
66	gout	Nord	0
53	Ödem	Nord	1
40	gout	Süd	0
27	flu	Süd	1
64	gout	Süd	0
51	flu	Süd	1
38	gout	Süd	0
25	flu	Nord	1
62	Ödem	Nord	0
49	flu	Nord	1
36	Ödem	Nord	0
23	gout	Nord	1
60	Ödem	Süd	0
47	gout	Süd	1
34	flu	Süd	0
21	gout	Süd	1
58	flu	Süd	0
45	gout	Nord	1
32	flu	Nord	0
69	Ödem	Nord	1
56	flu	Nord	0
43	Ödem	Nord	1
30	gout	Süd	0
67	Ödem	Süd	1
54	gout	Süd	0
41	flu	Süd	1
28	gout	Süd	0
65	flu	Nord	1
52	gout	Nord	0
39	flu	Nord	1
26	Ödem	Nord	0
63	flu	Nord	1
50	Ödem	Süd	0
\.
SELECT pg_catalog.setval('pganon.event_id_seq', 1, false);
SELECT pg_catalog.setval('pganon.hierarchy_node_id_seq', 100000000, false);
SELECT pg_catalog.setval('pganon.policy_column_position_seq', 10000, false);
SELECT pg_catalog.setval('pganon.release_id_seq', 3, true);
SELECT pg_catalog.setval('pganon.request_id_seq', 1, false);
ALTER TABLE ONLY pganon.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY pganon.event
    ADD CONSTRAINT event_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pganon.hierarchy_node
    ADD CONSTRAINT hierarchy_node_pkey PRIMARY KEY (id, hierarchy);
ALTER TABLE ONLY pganon.hierarchy
    ADD CONSTRAINT hierarchy_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pganon.ledger_class
    ADD CONSTRAINT ledger_class_pkey PRIMARY KEY (release, class);
ALTER TABLE ONLY pganon.ledger_label
    ADD CONSTRAINT ledger_label_pkey PRIMARY KEY (release, id);
ALTER TABLE ONLY pganon.ledger_people
    ADD CONSTRAINT ledger_people_pkey PRIMARY KEY (release, class);
ALTER TABLE ONLY pganon.ledger_rows
    ADD CONSTRAINT ledger_rows_pkey PRIMARY KEY (release, chunk);
ALTER TABLE ONLY pganon.policy_column
    ADD CONSTRAINT policy_column_pkey PRIMARY KEY (policy, name);
ALTER TABLE ONLY pganon.policy
    ADD CONSTRAINT policy_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pganon.publication
    ADD CONSTRAINT publication_pkey PRIMARY KEY (name);
ALTER TABLE ONLY pganon.release
    ADD CONSTRAINT release_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pganon.request
    ADD CONSTRAINT request_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pganon.requester
    ADD CONSTRAINT requester_pkey PRIMARY KEY (policy, role);
ALTER TABLE ONLY pganon.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.by_bytes
    ADD CONSTRAINT by_bytes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.by_name
    ADD CONSTRAINT by_name_pkey PRIMARY KEY (id);
CREATE INDEX hierarchy_node_children ON pganon.hierarchy_node USING btree (parent, hierarchy);
CREATE UNIQUE INDEX hierarchy_value_has_one_parent ON pganon.hierarchy_node USING btree (label, hierarchy) WHERE is_value;
CREATE UNIQUE INDEX policy_has_one_person ON pganon.policy_column USING btree (policy) WHERE (role = 'person'::text);
ALTER TABLE ONLY pganon.event
    ADD CONSTRAINT event_release_fkey FOREIGN KEY (release) REFERENCES pganon.release(id);
ALTER TABLE ONLY pganon.hierarchy_node
    ADD CONSTRAINT hierarchy_node_hierarchy_fkey FOREIGN KEY (hierarchy) REFERENCES pganon.hierarchy(name) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY pganon.hierarchy_node
    ADD CONSTRAINT hierarchy_node_hierarchy_parent_fkey FOREIGN KEY (hierarchy, parent) REFERENCES pganon.hierarchy_node(hierarchy, id) ON UPDATE CASCADE;
ALTER TABLE ONLY pganon.policy_column
    ADD CONSTRAINT policy_column_hierarchy_fkey FOREIGN KEY (hierarchy) REFERENCES pganon.hierarchy(name) ON UPDATE CASCADE;
ALTER TABLE ONLY pganon.policy_column
    ADD CONSTRAINT policy_column_policy_fkey FOREIGN KEY (policy) REFERENCES pganon.policy(name) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY pganon.publication
    ADD CONSTRAINT publication_release_fkey FOREIGN KEY (release) REFERENCES pganon.release(id);
ALTER TABLE ONLY pganon.requester
    ADD CONSTRAINT requester_policy_fkey FOREIGN KEY (policy) REFERENCES pganon.policy(name) ON UPDATE CASCADE ON DELETE CASCADE;
ALTER TABLE ONLY pganon.series
    ADD CONSTRAINT series_first_fkey FOREIGN KEY (first) REFERENCES pganon.release(id);
ALTER TABLE ONLY pganon.series
    ADD CONSTRAINT series_latest_fkey FOREIGN KEY (latest) REFERENCES pganon.release(id);
ALTER TABLE ONLY pganon.series
    ADD CONSTRAINT series_previous_fkey FOREIGN KEY (previous) REFERENCES pganon.release(id);
