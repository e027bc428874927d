-- How the checks read a table: which rows are a class, and which values are the same.
-- 12_checks.sql describes the rule that some of these functions take.

-- A column's type under all its domains.
CREATE OR REPLACE FUNCTION pganon._type_of(relation regclass, name text) RETURNS regtype
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_type oid := (SELECT atttypid FROM pg_attribute WHERE attrelid = relation AND attname::text = name AND attnum > 0);
BEGIN
    IF found_type IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('%s has no column "%s"', relation, name);
    END IF;
    WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = found_type) LOOP
        found_type := (SELECT typbasetype FROM pg_type WHERE oid = found_type);
    END LOOP;
    RETURN found_type;
END $$;

CREATE OR REPLACE FUNCTION pganon._is_number(relation regclass, name text) RETURNS boolean
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pganon._type_of(relation, name) = ANY ('{int2,int4,int8,float4,float8,numeric}'::regtype[])
$$;

-- The quasi-identifiers as they print, named q1, q2, ... Some values are equal yet print differently
-- (1.0 and 1.00, 0 and -0, citext), and a reader can tell those apart.
CREATE OR REPLACE FUNCTION pganon._printed(relation regclass, quasi text[], OUT columns text, OUT names text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(cardinality(quasi), 0) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'name at least one quasi-identifier';
    END IF;
    SELECT string_agg(format(CASE
               WHEN type = ANY ('{text,varchar}'::regtype[]) THEN '%1$I COLLATE "C"'
               WHEN type = ANY ('{int2,int4,int8,bool,date,timestamp,timestamptz,uuid}'::regtype[]) THEN '%1$I'
               WHEN type = ANY ('{float4,float8}'::regtype[])
                   THEN '%1$I AS z%2$s, CASE WHEN %1$I = 0 THEN %1$I::text END'
               WHEN type = 'numeric'::regtype THEN '%1$I AS z%2$s, scale(%1$I)'
               ELSE 'format(''%%L'', %1$I) COLLATE "C"'
           END || ' AS q%2$s', name, place), ', '),
           string_agg(format(CASE
               WHEN type = ANY ('{float4,float8,numeric}'::regtype[]) THEN 'z%1$s, q%1$s' ELSE 'q%1$s'
           END, place), ', ')
    INTO columns, names
    FROM unnest(quasi) WITH ORDINALITY AS q (name, place), pganon._type_of(relation, name) AS type;
END $$;

-- An expression for what a column counts as: NULL where it means missing, and its band where there are edges.
CREATE OR REPLACE FUNCTION pganon._counted(relation regclass, name text, missing text[], edges float8[] DEFAULT NULL)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
    compared_as text := CASE WHEN pganon._is_number(relation, name) THEN 'numeric' ELSE 'text' END;
    value text := quote_ident(name);
BEGIN
    IF cardinality(missing) > 0 THEN
        value := format('CASE WHEN %1$s::%3$s <> ALL (%2$L::%3$s[]) THEN %1$s END', value, missing, compared_as);
    END IF;
    RETURN CASE WHEN edges IS NULL THEN value ELSE format('width_bucket((%s)::float8, %L::float8[])', value, edges) END;
END $$;

-- A condition that holds where an expression of some type is one of the listed values.
CREATE OR REPLACE FUNCTION pganon._is_listed(expression text, of_type regtype, listed text[]) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE
        WHEN coalesce(cardinality(listed), 0) = 0 THEN 'false'
        WHEN typname = 'float4' THEN '(%s) = ANY (%L::float4[])'
        WHEN typname IN ('int2', 'int4', 'int8', 'float8', 'numeric') THEN '(%s)::float8 = ANY (%L::float8[])'
        WHEN typname = 'citext' THEN 'lower((%s)::text) IN (SELECT lower(unnest(%L::text[])))'
        -- Equal values of these types can print differently.
        WHEN typname IN ('interval', 'jsonb') THEN '(%s) = ANY (%L::%s[])'
        ELSE '(%s)::text = ANY (%L::text[])'
    END, expression, listed, typname)
    FROM pg_type WHERE oid = of_type
$$;

-- How a rule reads its column. `value` is an expression over a row of the relation.
-- `harmless` and `exempt` are conditions on the result, which they call "value".
CREATE OR REPLACE FUNCTION pganon._reading(relation regclass, rule jsonb, OUT value text, OUT harmless text, OUT exempt text)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 AS $$
DECLARE
    asked record;
    value_type regtype;
BEGIN
    SELECT * INTO asked
    FROM jsonb_to_record(rule) AS ("column" text, missing text[], harmless text[], edges float8[], exempt text[]);
    value_type := pganon._type_of(relation, asked."column");
    value := pganon._counted(relation, asked."column", asked.missing);
    harmless := pganon._is_listed('value', value_type, asked.harmless);
    IF asked.edges IS NOT NULL THEN
        -- The harmless numbers together are one more band, numbered -1.
        value := format('CASE WHEN %s THEN -1 ELSE %s END', pganon._is_listed(value, value_type, asked.harmless),
                        pganon._counted(relation, asked."column", asked.missing, asked.edges));
        value_type := 'int4';
        harmless := 'value = -1';
    ELSIF rule ->> 't' IS NOT NULL AND pganon._is_number(relation, asked."column") THEN
        -- Floats sort quickly, and numbers that differ only past their 15th digit should not be a step apart.
        value := format('(%s)::float8', value);
    END IF;
    exempt := pganon._is_listed('value', value_type, asked.exempt);
END $$;
