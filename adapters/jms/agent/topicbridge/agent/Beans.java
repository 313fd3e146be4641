package topicbridge.agent;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.net.MalformedURLException;
import java.net.URI;
import java.net.URL;
import java.util.Arrays;
import java.util.Comparator;

/** Reaches a client library's own methods by name, since the agent is not compiled against any. */
public final class Beans {
  private Beans() {}

  /** Calls a public method without arguments. */
  public static Object call(Object target, String name) throws ReflectiveOperationException {
    return invoke(target.getClass().getMethod(name), target);
  }

  /** Gives null if there is no such method, or if it fails. */
  static Object callIfPresent(Object target, String name) {
    try {
      return target.getClass().getMethod(name).invoke(target);
    } catch (ReflectiveOperationException absent) {
      return null;
    }
  }

  // The method's class is often not public, though its interface is.
  static Object invoke(Method method, Object target, Object... arguments) throws ReflectiveOperationException {
    method.setAccessible(true);
    return method.invoke(target, arguments);
  }

  /** A field of the object's class or of a superclass, even if it is private. */
  static Field field(Object target, String name) throws NoSuchFieldException {
    for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals(name)) {
          field.setAccessible(true);
          return field;
        }
      }
    }
    throw new NoSuchFieldException(name);
  }

  /**
   * Sets a property, whose name may be a path such as prefetchPolicy.all, in any letter case. A text is converted to
   * the setter's type. Returns false if there is no such property.
   */
  static boolean set(Object bean, String path, Object value) throws ReflectiveOperationException {
    int dot = path.indexOf('.');
    if (dot >= 0) {
      Method getter = find(bean, "get" + path.substring(0, dot), 0);
      return getter != null && set(invoke(getter, bean), path.substring(dot + 1), value);
    }
    Method setter = find(bean, "set" + path, 1);
    if (setter != null) {
      invoke(setter, bean, value instanceof String ? converted((String) value, setter.getParameterTypes()[0]) : value);
      return true;
    }
    // IBM's factories also take their properties by constant, and convert texts themselves.
    Method byName = path.startsWith("XMSC_") ? find(bean, "setObjectProperty", 2) : null;
    if (byName != null) {
      invoke(byName, bean, path, value);
    }
    return byName != null;
  }

  // Among overloads, the one that takes a text is preferred.
  private static Method find(Object bean, String name, int parameters) {
    return Arrays.stream(bean.getClass().getMethods())
        .filter(method -> method.getName().equalsIgnoreCase(name) && method.getParameterCount() == parameters)
        .max(Comparator.comparing(method -> Arrays.asList(method.getParameterTypes()).contains(String.class)))
        .orElse(null);
  }

  private static Object converted(String text, Class<?> type) {
    if (type == int.class || type == Integer.class) {
      return Integer.valueOf(text);
    } else if (type == long.class || type == Long.class) {
      return Long.valueOf(text);
    } else if (type == short.class || type == Short.class) {
      return Short.valueOf(text);
    } else if (type == double.class || type == Double.class) {
      return Double.valueOf(text);
    } else if (type == boolean.class || type == Boolean.class) {
      if (!text.equalsIgnoreCase("true") && !text.equalsIgnoreCase("false")) {
        throw new IllegalArgumentException("the value must be true or false");
      }
      return Boolean.valueOf(text);
    } else if (type == URL.class) {
      try {
        return URI.create(text).toURL();
      } catch (MalformedURLException malformed) {
        throw new IllegalArgumentException(malformed);
      }
    }
    return text;
  }
}
