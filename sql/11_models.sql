-- The privacy models for a sensitive column. They share no logic with the engine.
--
-- Each model is a function of a rule. It gives no row unless the rule asks for the model, and otherwise:
--   measure      an aggregate over the cells of one class, which has at least one value
--   comparison   the operator that must hold between the measure of every class and `required`
--   valueless    the measure of a class that has only NULLs, or of an empty table
--   uses_table   whether the measure reads the whole table's figures
--   uses_bands   whether it counts bands of numbers, where the rule has edges, and not single numbers
-- A cell is one value in one class. Its columns are n (its rows; NULL for the NULL value), harmless and exempt.
-- With uses_table it also has p (the value's share of the table) and rank (its place among the table's harmful values),
-- and the one row of `harmful` describes those values.

-- Entropy l-diversity of a class with harmless values. Their counts are capped wherever that raises the entropy
-- ("adjusted entropy" in Machanavajjhala et al., 2007). The best cap is the lowest mean of ln(n), weighted by n,
-- that the harmful values reach together with the rarest harmless ones.
CREATE OR REPLACE FUNCTION pganon._adjusted_entropy_l(harmful_rows float8, harmful_n_ln_n float8, harmless float8[])
RETURNS float8 LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH means AS (
        SELECT (harmful_n_ln_n + sum(n * ln(n)) OVER rarest) / (harmful_rows + sum(n) OVER rarest) AS mean
        FROM unnest(harmless) n WINDOW rarest AS (ORDER BY n)
    )
    SELECT (harmful_rows + (SELECT sum(least(n, cap)) FROM unnest(harmless) n)) / cap
    FROM (SELECT exp(least(harmful_n_ln_n / harmful_rows, min(mean))) AS cap FROM means) best
$$;

-- Distinct, entropy and frequency l-diversity. The measure is the highest l that a class meets.
CREATE OR REPLACE FUNCTION pganon._model_diversity(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT kind || ' l-diversity', l,
           format('CASE WHEN count(n) FILTER (WHERE NOT harmless) > 0 THEN %s ELSE float8 ''Infinity'' END', CASE kind
               WHEN 'distinct' THEN 'count(n)'
               WHEN 'frequency' THEN 'least(count(n), sum(n) / max(n) FILTER (WHERE NOT harmless))'
               -- The rounding to ten digits lets an entropy of exactly ln(l) pass.
               WHEN 'entropy' THEN $measure$
                   to_char(CASE
                       WHEN bool_or(harmless) THEN pganon._adjusted_entropy_l(
                           sum(n) FILTER (WHERE NOT harmless),
                           sum(n * ln(n)) FILTER (WHERE NOT harmless),
                           array_agg(n) FILTER (WHERE harmless))
                       ELSE exp(ln(sum(n)) - sum(n * ln(n)) / sum(n))
                   END, '9.999999999EEEE')::float8
               $measure$
               ELSE '0'
           END),
           '>=', 0, false, true, NULL
    FROM jsonb_to_record(rule) AS (l float8, diversity text), coalesce(diversity, 'distinct') kind
    WHERE l > 1 AND kind <> 'recursive'
$$;

-- Recursive (c, l)-diversity holds for every c above the measure: the count of the commonest harmful value,
-- over the rows that remain without it and without the l - 2 commonest of the others.
CREATE OR REPLACE FUNCTION pganon._model_recursive(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'recursive l-diversity', c, format($measure$
               (SELECT CASE WHEN top IS NULL THEN 0 WHEN cardinality(falling) < %1$s THEN float8 'Infinity'
                       ELSE top / ((SELECT sum(rest) FROM unnest(falling[%1$s:]) rest) + greatest(falling[%1$s - 1] - top, 0)) END
                FROM (SELECT max(n) FILTER (WHERE NOT harmless) AS top,
                             array_agg(n ORDER BY n DESC) FILTER (WHERE n > 0) AS falling) counts)
           $measure$, l),
           '<', float8 'Infinity', false, true, format('the figures are c, at l = %s', l)
    FROM jsonb_to_record(rule) AS (l integer, diversity text, c float8)
    WHERE l > 1 AND diversity = 'recursive'
$$;

-- The largest share of a class that one value fills. Harmless values do not count, nor do those that the rule lists
-- as exempt. A rule with no such list exempts the value that fills over half of the table.
CREATE OR REPLACE FUNCTION pganon._model_max_share(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'largest share', max_share,
           format('coalesce(max(n) FILTER (WHERE NOT harmless AND NOT %s), 0) / sum(n)',
                  CASE WHEN exempt IS NULL THEN 'p > 0.5' ELSE 'exempt' END),
           '<=', 1, exempt IS NULL, true, NULL
    FROM jsonb_to_record(rule) AS (max_share float8, exempt text[])
    WHERE max_share < 1
$$;

-- t-closeness: the earth mover's distance from a class to the table.
CREATE OR REPLACE FUNCTION pganon._model_closeness(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 't-closeness', t, format('round(1e9 * greatest(%s, 0)) / 1e9', CASE WHEN ordered THEN
               -- The sum over the ranks of |the class's cumulative share - the table's|. From one of the class's values
               -- to its next the first is flat and the second crosses it once, so the running sums in `area` give it
               -- in two parts. Harmless values have no rank; the harmful ones together may be t more common than in the table.
               $ordered$
               (SELECT greatest(
                   harmful_rows / size - (SELECT share FROM harmful),
                   (SELECT (area[min(start)] + sum(held * (2 * crossing - start - stop) + area[start] + area[stop] - 2 * area[crossing]))
                    FROM (SELECT place AS start, lead(place, 1, places + 1) OVER rising AS stop, sum(count) OVER rising / harmful_rows AS held
                          FROM unnest(ranks, counts) cell (place, count)
                          WINDOW rising AS (ORDER BY place ROWS UNBOUNDED PRECEDING)) flats,
                         LATERAL (SELECT least(greatest(width_bucket(held, upto) + 1, start), stop) AS crossing) crossed
                   ) / greatest(places - 1, 1) * harmful_rows / size)
                FROM (SELECT sum(n) AS size, sum(n) FILTER (WHERE NOT harmless) AS harmful_rows,
                             array_agg(rank) FILTER (WHERE n > 0 AND NOT harmless) AS ranks,
                             array_agg(n) FILTER (WHERE n > 0 AND NOT harmless) AS counts,
                             (SELECT "values" FROM harmful) AS places,
                             (SELECT upto || '{}' FROM harmful) AS upto, (SELECT area || '{}' FROM harmful) AS area) class)
               $ordered$ ELSE $equal$
               (SELECT (SELECT sum(greatest(count / size - share, 0)) FROM unnest(counts, shares) cell (count, share))
                FROM (SELECT sum(n) AS size, array_agg(n) FILTER (WHERE NOT harmless) AS counts,
                             array_agg(p) FILTER (WHERE NOT harmless) AS shares) class)
               $equal$ END),
           '<= 1e-9 +', 1, true, false, NULL
    FROM jsonb_to_record(rule) AS (t float8, ordered boolean)
    WHERE t IS NOT NULL
$$;

-- Enhanced beta-likeness: the largest (q - p) / p, where a value has the share q in the class.
-- No beta is enough where that is above -ln(p).
CREATE OR REPLACE FUNCTION pganon._model_likeness(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'beta-likeness', beta, $measure$
               CASE WHEN bool_or(n > 0 AND p = 0 AND NOT harmless)
                      OR max(n / (p * (1 - ln(p)))) FILTER (WHERE p > 0 AND NOT harmless) > sum(n) * (1 + 1e-9)
                    THEN float8 'Infinity'
                    ELSE greatest(max(n / p) FILTER (WHERE p > 0 AND NOT harmless) / sum(n) - 1, 0) END
           $measure$,
           '<= 1e-9 + (1 + 1e-9) *', float8 'Infinity', true, true, NULL
    FROM jsonb_to_record(rule) AS (beta float8)
    WHERE beta IS NOT NULL
$$;

-- Delta-disclosure privacy: the largest |ln(q / p)|, so a class needs every value of the table.
-- Harmless rows may be added to any class, so how rare a value may be is measured among the harmful rows.
CREATE OR REPLACE FUNCTION pganon._model_disclosure(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'delta-disclosure', disclosure, $measure$
               CASE WHEN count(n) FILTER (WHERE NOT harmless) = 0 THEN 0
                    WHEN bool_or(n > 0 AND p = 0 AND NOT harmless)
                      OR count(n) FILTER (WHERE NOT harmless) < (SELECT "values" FROM harmful) THEN float8 'Infinity'
                    ELSE greatest(
                        ln(max(n / p) FILTER (WHERE p > 0 AND NOT harmless) / sum(n)),
                        -ln(min(n / p) FILTER (WHERE p > 0 AND NOT harmless) * (SELECT share FROM harmful)
                            / sum(n) FILTER (WHERE NOT harmless))) END
           $measure$,
           '<', float8 'Infinity', true, true, NULL
    FROM jsonb_to_record(rule) AS (disclosure float8)
    WHERE disclosure IS NOT NULL
$$;

-- Every model that a rule asks for.
CREATE OR REPLACE FUNCTION pganon._models(rule jsonb)
RETURNS TABLE (check_name text, required float8, measure text, comparison text, valueless float8,
               uses_table boolean, uses_bands boolean, detail text)
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pganon._model_diversity(rule)
    UNION ALL SELECT * FROM pganon._model_recursive(rule)
    UNION ALL SELECT * FROM pganon._model_max_share(rule)
    UNION ALL SELECT * FROM pganon._model_likeness(rule)
    UNION ALL SELECT * FROM pganon._model_disclosure(rule)
    UNION ALL SELECT * FROM pganon._model_closeness(rule)
$$;
