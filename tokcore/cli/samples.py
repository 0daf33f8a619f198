"""The built-in texts."""

ENGLISH = "The ferry left at dawn, and Maria's brother watched it from the pier until the fog closed in."
CHINESE = "今天天气很好，我们一起去山上看日出。"
EMOJI = "Good news 🎉 the crew 👩‍🚀👍🏽 is home ❤️ 🇧🇷"
CODE = 'def mean(values):\n    if not values:\n\t\traise ValueError("empty")\n    return sum(values) / len(values)\n'
NUMBERS = "Order 48213 of 2024-03-15 came to $1,299.50, which is 17.5% more than the 1105.96 we had planned."

MIX = f"{ENGLISH}\n{NUMBERS}\n{CODE}"
# About 5 kB.
CHINESE_AND_ENGLISH = "".join(f"{day}. {ENGLISH}\n{CHINESE}第{day}天也是这样。\n" for day in range(1, 29))
