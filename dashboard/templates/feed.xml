<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ id }}</id>
  <title>{{ project }}: performance regressions</title>
  <updated>{{ updated.isoformat() }}</updated>
  <author><name>tokwatch</name></author>
  <link rel="alternate" type="text/html" href="index.html"/>
  {% for entry in entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title }}</title>
    <updated>{{ entry.updated.isoformat() }}</updated>
    <link rel="alternate" type="text/html" href="{{ entry.link }}"/>
    <content type="text">{{ entry.text }}</content>
  </entry>
  {% endfor %}
</feed>
