"""The labels and annotations that the gang schedulers read."""

YUNIKORN = "yunikorn.apache.org/"
APP_ID = YUNIKORN + "app-id"
OLD_APP_ID = "applicationId"
SPARK_APP_ID = "spark-app-selector"
QUEUE = YUNIKORN + "queue"
OLD_QUEUE = "queue"
GROUP_NAME = YUNIKORN + "task-group-name"
GROUPS = YUNIKORN + "task-groups"
PARAMETERS = YUNIKORN + "schedulingPolicyParameters"

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
KUEUE_POD_GROUP = "kueue.x-k8s.io/pod-group-name"

VOLCANO_GROUP = "scheduling.k8s.io/group-name"

COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
OLD_COSCHEDULING_GROUP = "pod-group.scheduling.sigs.k8s.io"
COSCHEDULER = "scheduler-plugins-scheduler"
