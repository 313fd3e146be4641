import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.commons.support.AnnotationSupport;

/** Skips a case on Artemis, and says why. With the system property "everything", tries it there after all. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.TYPE, ElementType.METHOD})
@ExtendWith(BusOnly.Condition.class)
@interface BusOnly {
  String value();

  final class Condition implements ExecutionCondition {
    static boolean allows() {
      return Provider.isBus() || Boolean.getBoolean("everything");
    }

    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
      return AnnotationSupport.findAnnotation(context.getElement(), BusOnly.class)
          .filter(mark -> !allows())
          .map(mark -> ConditionEvaluationResult.disabled(mark.value()))
          .orElse(ConditionEvaluationResult.enabled(null));
    }
  }
}
