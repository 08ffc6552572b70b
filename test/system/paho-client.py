"""Subscribes with paho-mqtt, publishes, and prints as JSON what the library routed to the filter's own callback."""

import json
import sys

import paho.mqtt.client as mqtt

port, level, topic_filter, publications = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], json.loads(sys.argv[4])
LAST_TOPIC = "paho/done"
received = []


def on_connect(client, *_):
    client.subscribe([(topic_filter, 2), (LAST_TOPIC, 2)])


def on_subscribe(client, *_):
    for topic, payload in [*publications, (LAST_TOPIC, "")]:
        client.publish(topic, payload, qos=2)


def on_match(_client, _data, message):
    properties = getattr(getattr(message, "properties", None), "UserProperty", [])
    received.append({"topic": message.topic, "text": message.payload.decode(), "properties": dict(properties)})


# paho-mqtt 2 must be told which form of callbacks is used.
api = [mqtt.CallbackAPIVersion.VERSION2] if hasattr(mqtt, "CallbackAPIVersion") else []
client = mqtt.Client(*api, protocol=level)
client.on_connect = on_connect
client.on_subscribe = on_subscribe
client.message_callback_add(topic_filter, on_match)
client.message_callback_add(LAST_TOPIC, lambda client, *_: client.disconnect())
client.connect("127.0.0.1", port)
client.loop_forever()
print(json.dumps(received))
