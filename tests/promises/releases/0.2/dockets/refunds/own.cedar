
@id("small refunds") @rule("1")
permit (principal == Role::"clerk", action == Action::"refund", resource)
when { context.arguments.cents <= 5000 && context.verified > 0 };
@id("a supervisor approved") @rule("2")
permit (principal == Role::"clerk", action == Action::"refund", resource)
when { context.approved && context.groups.contains("supervisors") };
