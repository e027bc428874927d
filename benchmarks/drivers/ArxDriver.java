import java.io.File;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Properties;
import org.deidentifier.arx.ARXAnonymizer;
import org.deidentifier.arx.ARXConfiguration;
import org.deidentifier.arx.ARXResult;
import org.deidentifier.arx.AttributeType;
import org.deidentifier.arx.Data;
import org.deidentifier.arx.DataHandle;
import org.deidentifier.arx.criteria.DistinctLDiversity;
import org.deidentifier.arx.criteria.EqualDistanceTCloseness;
import org.deidentifier.arx.criteria.KAnonymity;
import org.deidentifier.arx.metric.Metric;

/** Runs ARX on a job folder (see peers.py), and prints the seconds of each stage as JSON. */
public class ArxDriver {
    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[0]);
        Properties job = new Properties();
        try (Reader reader = Files.newBufferedReader(new File(folder, "job.properties").toPath())) {
            job.load(reader);
        }

        long start = System.nanoTime();
        Data data = Data.create(new File(folder, "source.csv"), StandardCharsets.UTF_8, ';');
        data.getHandle();
        for (String column : job.getProperty("quasi").split(";")) {
            File levels = new File(folder, "levels_" + column + ".csv");
            data.getDefinition().setAttributeType(column, AttributeType.Hierarchy.create(levels, StandardCharsets.UTF_8, ';'));
        }
        long read = System.nanoTime();
        DataHandle output = anonymize(data, job);
        long grouped = System.nanoTime();
        output.save(new File(folder, "release.csv"), ';');
        System.out.println("{\"seconds\": {\"read\": " + (read - start) / 1e9 + ", \"group\": " + (grouped - read) / 1e9
                + ", \"write\": " + (System.nanoTime() - grouped) / 1e9 + "}, \"version\": \"ARX " + ARXAnonymizer.VERSION + "\"}");
    }

    private static DataHandle anonymize(Data data, Properties job) throws Exception {
        ARXConfiguration config = ARXConfiguration.create();
        require(config, data, job);
        boolean local = job.containsKey("rounds");
        // Each round of local generalization releases at least this share of the rows, at the least generalization.
        double share = local ? 1 / number(job, "rounds") : 0;
        config.setSuppressionLimit(local ? 1 - share : number(job, "max_suppression"));
        config.setQualityModel(Metric.createLossMetric(local ? 0 : 0.5, Metric.AggregateFunction.ARITHMETIC_MEAN));
        ARXResult result = new ARXAnonymizer().anonymize(data, config);
        DataHandle output = result.getOutput(local);
        if (local) {
            result.optimizeIterativeFast(output, share);
        }
        return output;
    }

    private static void require(ARXConfiguration config, Data data, Properties job) {
        String sensitive = job.getProperty("sensitive");
        boolean diverse = number(job, "l") > 1, close = job.containsKey("t");
        data.getDefinition().setAttributeType(
                sensitive, diverse || close ? AttributeType.SENSITIVE_ATTRIBUTE : AttributeType.INSENSITIVE_ATTRIBUTE);
        config.addPrivacyModel(new KAnonymity((int) number(job, "k")));
        if (diverse) {
            config.addPrivacyModel(new DistinctLDiversity(sensitive, (int) number(job, "l")));
        }
        if (close) {
            config.addPrivacyModel(new EqualDistanceTCloseness(sensitive, number(job, "t")));
        }
    }

    private static double number(Properties job, String key) {
        return Double.parseDouble(job.getProperty(key));
    }
}
