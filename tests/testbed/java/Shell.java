import java.io.BufferedReader;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;

/** Answers each line of input with lines that start with ">", and then "." or "!" and an error. */
public abstract class Shell {
  private static final PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);

  static {
    System.setOut(System.err); // Parquet and log4j write to it
  }

  abstract void answer(String request, Consumer<Object> print) throws Exception;

  void serve() throws Exception {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String request; (request = in.readLine()) != null; out.flush()) {
      try {
        answer(request, line -> out.println(">" + oneLine(line)));
        out.println(".");
      } catch (Throwable error) {
        error.printStackTrace();
        while (error.getCause() != null) error = error.getCause();
        out.println("!" + oneLine(error));
      }
    }
    Runtime.getRuntime().halt(0); // the libraries' threads would keep the JVM alive
  }

  /** To a file of delegation tokens, as Oozie's launcher does. */
  static void addToken(String file, Token<?> token) throws Exception {
    Credentials tokens = Credentials.readTokenStorageFile(new File(file), new Configuration());
    tokens.addToken(token.getKind(), token);
    try (DataOutputStream stream = new DataOutputStream(new FileOutputStream(file))) {
      tokens.writeTokenStorageToStream(stream);
    }
  }

  static String oneLine(Object text) {
    return text.toString().replace("\n", "<LF>").replace("\r", "<CR>");
  }
}
