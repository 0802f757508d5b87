This node is part of ${upper(environment)}. Its configuration is managed: changes made here do not last.
