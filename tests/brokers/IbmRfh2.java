import com.ibm.mq.headers.MQRFH2;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;

/**
 * IBM's own reading and writing of an RFH2 header.
 *
 * <p>"read FILE FOLDER.FIELD..." prints the header's numbers, each field with its Java type, and the body. "write FILE
 * ENCODING" writes a message whose text body is in EBCDIC, with a header in that byte order.
 */
public final class IbmRfh2 {
  private static final int UTF8 = 1208;
  private static final boolean TYPED = true;

  private IbmRfh2() {}

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("write")) {
      write(Path.of(arguments[1]), Integer.parseInt(arguments[2]));
      return;
    }
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(Files.readAllBytes(Path.of(arguments[1]))));
    MQRFH2 header = new MQRFH2(in, 273, UTF8);
    StringBuilder out = new StringBuilder(header.getFormat().trim() + " " + header.getCodedCharSetId() + "\n");
    for (int at = 2; at < arguments.length; at++) {
      String[] name = arguments[at].split("\\.");
      Object value = header.getFieldValue(name[0], name[1]);
      String text = value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value);
      out.append(arguments[at] + " " + (value == null ? "" : value.getClass().getSimpleName() + " ") + text + "\n");
    }
    System.out.write(out.toString().getBytes(StandardCharsets.UTF_8));
    System.out.write(in.readAllBytes());
    System.out.flush();
  }

  private static void write(Path file, int encoding) throws Exception {
    MQRFH2 header = new MQRFH2();
    header.setEncoding(encoding);
    header.setCodedCharSetId(37);
    header.setFormat("MQSTR   ");
    header.setNameValueCCSID(UTF8);
    header.setFieldValue("mcd", "Msd", "jms_text");
    header.setFieldValue("jms", "Dst", "topic://fx/eur");
    header.setFieldValue("jms", "Cid", "order-7");
    header.setFieldValue("usr", "who", "R&D <caf\u00e9> \"q\" 'a'");
    header.setFieldValue("usr", "yes", true, TYPED);
    header.setFieldValue("usr", "small", (short) -3, TYPED);
    header.setFieldValue("usr", "count", 5, TYPED);
    header.setFieldValue("usr", "large", 1L << 40, TYPED);
    header.setFieldValue("usr", "price", 2.5, TYPED);
    header.setFieldValue("usr", "raw", new byte[] {0, -1}, TYPED);
    try (DataOutputStream out = new DataOutputStream(Files.newOutputStream(file))) {
      header.write(out, encoding, UTF8);
      out.write("[caf\u00e9]".getBytes("IBM037"));
    }
  }
}
