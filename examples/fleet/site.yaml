archive:
  topics: [waypost/track/#, waypost/reading/#, waypost/event/#]
  age: 400d
  size: 4GB
